import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sendless.host.mail.paging import PAGE_SIZE, Entry, Position, as_json, fill_page
from tests.host.mail.wrappers import unwrap_result

FAMILY = "👨\u200d👩\u200d👧"


def pages_of(entries):
    place = Position(entries[0].id, 0)
    while place:
        rest = entries[[entry.id for entry in entries].index(place.id) :]
        page, place = fill_page(rest, place)
        assert len(as_json(page).encode("utf-16-le")) // 2 <= PAGE_SIZE
        yield unwrap_result(as_json(page))


texts = st.builds(
    lambda unit, size: unit * (size // len(unit)),
    st.sampled_from(["word ", "a line\n", "x", '"\\\n', FAMILY, "日本語", "می\u200cخ"]),
    st.sampled_from([0, 30, 600, 7000, 16_000]),
)


@settings(max_examples=10)
@given(st.lists(st.fixed_dictionaries({"headers": texts, "body": texts}), min_size=1, max_size=2))
def test_pages_fit_keep_their_wrappers_and_add_up_to_the_whole(all_texts):
    entries = [Entry(str(number), {"id": number}, each) for number, each in enumerate(all_texts)]
    joined = [{"headers": "", "body": ""} for _ in entries]
    for page in pages_of(entries):
        for piece in page:
            for key in ("headers", "body"):
                joined[piece["id"]][key] += piece.get(key, "")
    assert joined == all_texts


@pytest.mark.parametrize("unit", ["one whole line\n", "word ", FAMILY])
def test_a_page_ends_between_lines_words_or_letters(unit):
    [first], _ = pages_of([Entry("a", {}, {"body": unit * (20_000 // len(unit.encode("utf-16-le")) * 2)})])
    assert first["body"].replace(unit, "") == ""


def test_a_page_consumes_no_more_entries_than_it_needs():
    entries = (Entry(str(number), {}, {"body": "x" * 10_000}) for number in range(100))
    page, following = fill_page(entries, Position("0", 0))
    assert (len(page), following.id, next(entries).id) == (2, "1", "2")
