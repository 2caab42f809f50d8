"""`sendless secret put`."""

from tests.credentials.controller import PUT_SECRET, SECRET_PATH


def test_a_key_is_the_same_however_its_line_ends(controller):
    for typed in ("CANARY $x'#", "CANARY $x'#\n", "\ufeffCANARY $x'# \r\n\r\n"):
        assert controller.json(*PUT_SECRET, input=typed)["version"] == 1
    assert controller.model_key() == "CANARY $x'#"


def test_input_that_is_not_one_bare_key_is_refused_and_the_stored_one_stays(controller):
    controller.succeeds(*PUT_SECRET, input="CANARY-old")
    inputs = [
        ("Nothing came", "\n"),
        ("line break", "CANARY\nLD_PRELOAD=x\n"),
        ("name in front", "export MODEL_KEY=CANARY"),
        ("quotes around", '"CANARY"'),
        ("not UTF-8", "CANARY".encode("utf-16")),
        ("limit of 16 KiB", "C" * 20_000),
    ]
    for words, value in inputs:
        assert words in controller.fails(2, *PUT_SECRET, input=value)
    assert controller.model_key() == "CANARY-old"


def test_a_key_in_the_arguments_is_refused_and_not_echoed(controller):
    assert "history" in controller.fails(2, *PUT_SECRET, "CANARY")
    assert "history" in controller.fails(2, *PUT_SECRET[:3], "MODEL_KEY=CANARY")
    assert "not listed" in controller.fails(2, *PUT_SECRET[:3], "CANARY")
    assert "one that is: MODEL_KEY" in controller.fails(2, *PUT_SECRET[:3], "model_key")
    assert controller.stored(SECRET_PATH) is None
