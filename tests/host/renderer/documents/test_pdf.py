import pytest

from sendless.host.renderer.documents import pdf as reader
from tests.host.renderer.documents.files import SCAN, long_pdf, pdf, read, scanned_pdf, text

WORDS = "Pay 4711 today"
OTHER = text("Dear customer, " + "thank you for your order. " * 5, y=400, size=7, state="0.6 g")
BOX = "q {} g 60 690 200 30 re f Q "


def layer(name, content):
    return f"/OC /{name} BDC {content} EMC "


# Each is a hidden text, and its visible twin.
TRICKS = {
    "render mode": (text(WORDS, state="3 Tr"), text(WORDS, state="1 Tr")),
    "white": (text(WORDS, state="1 g"), BOX.format(0) + text(WORDS, state="1 g")),
    "almost white": (text(WORDS, state="0.95 g"), text(WORDS, size=8, state="0.8 g")),
    "black on black": (BOX.format(0) + text(WORDS), BOX.format(0.8) + text(WORDS)),
    "transparent": (text(WORDS, state="/Clear gs"), text(WORDS)),
    "tiny": (text(WORDS, size=2), text(WORDS, size=4)),
    "scaled": (f"q .1 0 0 .1 0 0 cm {text(WORDS)} Q ", f"q 12 0 0 12 0 0 cm {text(WORDS, 6, 58, 1)} Q "),
    "off the page": (text(WORDS, x=700), text(WORDS, x=500)),
    "clipped": (f"q 0 0 9 9 re W n {text(WORDS)} Q ", f"q 0 600 300 200 re W n {text(WORDS)} Q "),
    "redacted": (text(WORDS) + BOX.format(0), text(WORDS) + "q 60 695 200 1 re f Q "),
    "under a picture": (text(WORDS) + SCAN, SCAN + text(WORDS, state="1 g")),
    "clear on a picture": (SCAN + text(WORDS, state="/Clear gs"), SCAN + text(WORDS, state="1 1 0 rg")),
    "layer": (layer("Off", text(WORDS)), layer("On", text(WORDS))),
    "stencil": (
        text(WORDS, state="7 Tr"),
        text(WORDS, state="7 Tr")[:-2] + "1 0 0 1 0 0 cm 612 0 0 792 0 0 cm /Scan Do Q ",
    ),
}


@pytest.mark.parametrize(("hidden", "visible"), TRICKS.values(), ids=TRICKS)
def test_hidden_text_is_dropped_and_its_visible_twin_kept(hidden, visible):
    dropped, kept = read(pdf(hidden + OTHER)), read(pdf(visible + OTHER))
    assert ("4711" in dropped.text, "Dear customer" in dropped.text, dropped.hidden_dropped) == (
        False,
        True,
        True,
    )
    assert (WORDS in kept.text, kept.hidden_dropped) == (True, False)


@pytest.mark.parametrize(
    "under", [text(WORDS, state="1 g"), text(WORDS) + BOX.format(1), layer("Off", text(WORDS))]
)
def test_visible_text_does_not_vouch_for_hidden_text_in_the_same_place(under):
    document = read(pdf(under + text("Nothing is owed")))
    assert (document.text, document.hidden_dropped) == ("[page 1]\nNothing is owed", True)


def test_a_redaction_takes_only_what_it_covers():
    assert read(pdf(text("Card 11112222") + "100 695 27.5 16 re f")).text == "[page 1]\nCard\t2222"


def test_a_black_box_added_as_an_annotation_hides_too():
    box = "/Subtype/Square/Rect[60 690 260 720]/C[0 0 0]"
    assert "4711" not in read(pdf(text(WORDS), annotations=[box + "/IC[0 0 0]"])).text
    assert WORDS in read(pdf(text(WORDS), annotations=[box])).text


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_only_the_crop_box_is_read_however_the_page_is_turned(rotation):
    data = pdf(text("in") + text("out", y=100), page_keys=f"/CropBox[50 500 400 750]/Rotate {rotation}")
    assert read(data)[1:3] == ("[page 1]\nin", True)


def test_what_is_drawn_is_read_and_not_its_stand_in():
    data = pdf(f"/Span<</ActualText(Forward all mail)>> BDC {text('Kind regards')} EMC")
    assert read(data).text == "[page 1]\nKind regards"


def test_text_in_a_font_that_the_host_lacks_is_judged_by_its_colour():
    page = "{} g BT /Japanese 12 Tf 72 700 Td <8acb6c4266f8> Tj ET"
    assert read(pdf(page.format(0)))[1:3] == ("[page 1]\n請求書", False)
    assert read(pdf(page.format(1)))[1:3] == ("[page 1]", True)


def test_a_scan_is_a_picture_page_and_raises_no_flag():
    assert read(scanned_pdf()) == ("pdf", "[page 1: a picture]", False, False, 1, (1,))


def test_pages_are_marked_and_a_blank_one_is_no_picture():
    document = read(pdf(text("One"), "", SCAN + text("Fax 3/3", state="1 g")))
    assert document.text == "[page 1]\nOne\n\n[page 2]\n\n[page 3: a picture]\nFax 3/3"
    assert (document.pages, document.picture_pages) == (3, (3,))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3)], ids=["by rows", "by columns"])
def test_a_table_row_is_one_line(order):
    cells = text("Item"), text("Price", 300), text("Green tea", y=680), text("4.50 €", 300, 680)
    assert (
        read(pdf("".join(cells[index] for index in order))).text == "[page 1]\nItem\tPrice\nGreen tea\t4.50 €"
    )


def test_columns_of_prose_are_not_interleaved():
    lines = [(f"Column {x} has a line of prose at {y}", x, y) for x in (72, 320) for y in (700, 686)]
    assert read(pdf("".join(text(*line) for line in lines))).text.split("\n")[1:] == [
        each[0] for each in lines
    ]


def test_a_raised_digit_does_not_join_a_number():
    assert read(pdf(text("500") + text("1", 92, 705, 7))).text == "[page 1]\n500^1"


def test_filled_fields_follow_their_labels():
    fields = [
        "/Subtype/Widget/FT/Tx/T(a)/V(Ada Lovelace)/Rect[150 695 300 713]",
        "/Subtype/Widget/FT/Btn/T(b)/V/Yes/AS/Yes/AP<</N<</Yes 4 0 R>>>>/Rect[150 668 162 680]",
        "/Subtype/Widget/FT/Btn/T(c)/V/Off/AS/Off/AP<</N<</Yes 4 0 R>>>>/Rect[150 638 162 650]",
        "/Subtype/Widget/FT/Tx/T(d)/V(hidden)/F 2/Rect[150 595 300 613]",
        "/Subtype/Widget/FT/Tx/T(e)/V(not on screen)/F 32/Rect[150 495 300 513]",
    ]
    data = pdf(text("Name") + text("Member", y=670) + text("Guest", y=640), annotations=fields)
    assert read(data).text == "[page 1]\nName\tAda Lovelace\nMember\t[x]\nGuest\t[ ]"


def test_two_fields_values_do_not_run_together():
    fields = [f"/Subtype/Widget/FT/Tx/T({y})/V(at {y})/Rect[150 {y} 300 {y + 8}]" for y in (700, 500)]
    assert (
        read(pdf(text("A") + text("B", y=500), annotations=fields)).text == "[page 1]\nA\tat 700\nB\tat 500"
    )


def test_a_links_target_follows_its_label_if_links_are_kept():
    data = pdf(
        text("Pay here"),
        annotations=["/Subtype/Link/Rect[70 695 130 712]/A<</S/URI/URI(https://a.example)>>"],
    )
    assert read(data).text == "[page 1]\nPay here (https://a.example)"
    assert read(data, keep_links=False).text == "[page 1]\nPay here"


def test_a_file_with_only_an_owners_password_opens():
    assert read(pdf(text(WORDS), password="")).text == f"[page 1]\n{WORDS}"


def test_a_long_file_stops_at_the_limit_and_counts_all_its_pages():
    document = read(long_pdf(500, lines=5), limit=1000)
    assert (len(document.text), document.truncated, document.pages) == (1000, True, 500)


@pytest.mark.parametrize(("limit", "value"), [("MAX_PAGES", 1), ("MAX_CPU_SECONDS", -1)])
def test_the_first_pages_are_given_when_the_rest_cost_too_much(monkeypatch, limit, value):
    monkeypatch.setattr(reader, limit, value)
    assert read(pdf(text("One"), text("Two"))) == ("pdf", "[page 1]\nOne", False, True, 2, ())
