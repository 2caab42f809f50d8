import pytest

from sendless.audit.control import all_controls
from tests.audit.pages import pages
from tests.audit.tampers import ALL_TAMPERS


def test_every_control_has_a_tamper_that_it_detects():
    assert {tamper.control for tamper in ALL_TAMPERS} == {control.id for control in all_controls()}
    assert len({tamper.change for tamper in ALL_TAMPERS}) == len(ALL_TAMPERS) >= 60


@pytest.mark.parametrize("path", pages(), ids=lambda path: path.name)
def test_the_generated_pages_are_current(path):
    assert path.read_text() == pages()[path], "Run `python -m tests.audit.pages`."
