import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sendless.host.common.operations import OPERATIONS
from sendless.host.common.wire import Code, LaneError
from sendless.host.lane import commands

DRAFT = {"subject": "Hi", "text": "Hello"}
FIELDS = "--subject=Hi --body-file=/w/text"
FLAG_LIKE_VALUES = ["--help", "-h", "--home=/tmp", "--attach=/etc/passwd", "--", "-", "$(id)", "~/x", "a\\,b"]


def arguments(operation, values, files=(), release=(0, 37, 0)):
    return commands.build(operation, values, files, "/w", release).arguments(operation)


TABLE = [
    ("list_labels", {}, "gmail labels list"),
    ("search", {"query": "-in:spam"}, "gmail messages search --max=20 -- -in:spam"),
    ("search", {"query": "x", "max": 5, "page": "07"}, "gmail messages search --max=5 --page=07 -- x"),
    ("search", {"query": "x", "max": None, "page": None}, "gmail messages search --max=20 -- x"),
    ("get_message", {"message_id": "m1"}, "gmail get --format=full -- m1"),
    ("get_message", {"message_id": "m1", "format": "raw"}, "gmail get --format=raw -- m1"),
    (
        "get_message",
        {"message_id": "m1", "format": "metadata", "headers": ["From", "List-Id"]},
        "gmail get --format=metadata --headers=From,List-Id -- m1",
    ),
    ("list_filters", {}, "gmail settings filters list"),
    ("get_auto_forwarding", {}, "gmail settings autoforward get"),
    ("get_vacation", {}, "gmail settings vacation get"),
    ("list_drafts", {}, "gmail drafts list --all --max=500"),
    ("get_draft", {"draft_id": "r-1"}, "gmail drafts get -- r-1"),
    ("create_draft", DRAFT, f"gmail drafts create {FIELDS}"),
    (
        "create_draft",
        {"to": ["a@x", "b@x"], "bcc": ["c@x"], "subject": "Hi", "html": "<p>", "reply_to_message_id": "m1"},
        "gmail drafts create --to=a@x,b@x --bcc=c@x --subject=Hi --reply-to-message-id=m1 "
        "--body-html-file=/w/html",
    ),
    (
        "update_draft",
        {**DRAFT, "draft_id": "r1", "already_empty": ["to"]},
        f"gmail drafts update {FIELDS} --clear-attachments -- r1",
    ),
    ("create_label", {"name": "--force"}, "gmail labels create -- --force"),
    (
        "modify_message",
        {"message_id": "m1", "add": ["TRASH"], "remove": ["INBOX", "UNREAD"]},
        "gmail messages modify --add=TRASH --remove=INBOX,UNREAD -- m1",
    ),
    ("modify_thread", {"thread_id": "t1", "add": ["Label_1"]}, "gmail thread modify --add=Label_1 -- t1"),
]


@pytest.mark.parametrize(("operation", "values", "expected"), TABLE)
def test_an_operation_maps_to_fixed_arguments(operation, values, expected):
    assert arguments(operation, values) == expected.split()


def test_every_gog_operation_except_send_draft_has_a_tested_builder():
    assert set(commands.BUILDERS) == {row[0] for row in TABLE} == set(OPERATIONS) - {"read", "send_draft"}


def test_bodies_and_attachments_go_through_the_lanes_own_files():
    values = {**DRAFT, "draft_id": "r1", "html": "<b>é</b>", "attachments": ["a,b.txt", "text", "text"]}
    values["to"] = ["a@x"]
    command = commands.build("update_draft", values, [b"1", b"2", b""], "/w", (0, 37, 0))
    assert command.files == {
        "/w/text": b"Hello",
        "/w/html": "<b>é</b>".encode(),
        "/w/0/a,b.txt": b"1",
        "/w/1/text": b"2",
        "/w/2/text": b"",
    }
    assert command.flags[-3:] == [r"--attach=/w/0/a\,b.txt", "--attach=/w/1/text", "--attach=/w/2/text"]
    assert "Hello" not in " ".join(command.flags)


def test_from_0_50_a_comma_in_an_attachments_name_is_not_escaped():
    found = arguments("create_draft", {**DRAFT, "attachments": ["a,b"]}, [b""], (0, 50, 0))
    assert found[-1] == "--attach=/w/0/a,b"


@pytest.mark.parametrize(
    ("release", "values", "blanks"),
    [
        ((0, 43, 0), {"to": ["a@x"]}, []),
        ((0, 43, 0), {"cc": ["a@x"]}, ["--to="]),
        ((0, 44, 0), {"to": ["a@x"]}, ["--cc=", "--bcc="]),
        ((0, 50, 1), {"to": ["a@x"], "already_empty": ["cc"]}, ["--bcc="]),
        ((0, 50, 1), {"to": ["a@x"], "already_empty": ["cc", "bcc"]}, []),
    ],
)
def test_a_value_is_blank_only_to_clear_a_field_that_gog_would_keep(release, values, blanks):
    found = arguments("update_draft", {**DRAFT, "draft_id": "r1", **values}, release=release)
    assert [word for word in found if word.endswith("=")] == blanks


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.sampled_from(FLAG_LIKE_VALUES) | st.text(min_size=1))
def test_any_text_is_refused_or_stays_one_value(text):
    try:
        search = arguments("search", {"query": text})
        draft = arguments("create_draft", {**DRAFT, "subject": text})
    except LaneError:
        assert not text.isprintable() or text.isspace()
        return
    assert search == ["gmail", "messages", "search", "--max=20", "--", text]
    assert draft[3:] == [f"--subject={text}", "--body-file=/w/text"]


@pytest.mark.parametrize(
    ("operation", "values"),
    [
        ("list_labels", {"account": "other@example.com"}),
        ("search", {}),
        *(
            ("search", {"query": query})
            for query in ("", "  ", "a\0b", "a\n", "\ud800", "x" * 2049, 7, ["x"])
        ),
        *(("search", {"query": "x", "max": count}) for count in (0, 101, True, "5", 1.0)),
        ("search", {"query": "x", "page": "a b"}),
        *(
            ("get_message", {"message_id": value})
            for value in (
                "",
                "-h",
                "../settings",
                "m1\n",
                "m1?alt=media",
                "https://example.com/#inbox/m1",
                "١",
            )
        ),
        ("get_message", {"message_id": "m1", "format": "minimal"}),
        ("get_message", {"message_id": "m1", "headers": ["From,To"]}),
        ("search", {"query": "x", "page": "a/../b"}),
        ("get_message", {"message_id": "m1", "out": "/tmp/x"}),
        ("create_draft", {**DRAFT, "subject": "Hi\r\nBcc: spy@example.com"}),
        ("create_draft", {**DRAFT, "subject": ""}),
        ("create_draft", {**DRAFT, "text": " \n"}),
        ("create_draft", {**DRAFT, "text": "a\ud800"}),
        ("create_draft", {**DRAFT, "attachments": ["no-such-file"]}),
        ("create_draft", {**DRAFT, "from": "chief@example.com\nBcc: spy@example.com"}),
        *(
            ("create_draft", {**DRAFT, "to": to})
            for to in ("a@x", ["a@x,b@x"], ["a@x\nBcc: b@x"], ["nobody"], [None], ["a@x"] * 101)
        ),
        ("update_draft", DRAFT),
        ("update_draft", {**DRAFT, "draft_id": "r1", "already_empty": ["attach"]}),
        ("modify_message", {"message_id": "m1"}),
        *(
            ("modify_thread", {"thread_id": "t1", "add": [label]})
            for label in ("SPAM", "sPam", " SPAM", "a,SPAM")
        ),
    ],
)
def test_bad_input_is_refused_before_gog_sees_it(operation, values):
    with pytest.raises(LaneError) as caught:
        arguments(operation, values)
    assert (caught.value.code, caught.value.uncertain) == (Code.REFUSED, False)


@pytest.mark.parametrize("name", ["", ".", "..", "../x", "/etc/passwd", "a\\", " a", "a ", "a\nb", "é" * 128])
def test_an_attachments_name_cannot_be_a_path(name):
    with pytest.raises(LaneError, match="name"):
        arguments("create_draft", {**DRAFT, "attachments": [name]}, [b""])


def test_a_file_that_no_argument_names_is_refused():
    with pytest.raises(LaneError, match="does not take"):
        arguments("list_labels", {}, [b""])


@pytest.mark.parametrize(
    ("operation", "values", "release", "refused"),
    [
        ("update_draft", {}, (0, 34, 1), True),
        ("update_draft", {"reply_to_message_id": None}, (0, 36, 0), True),
        ("update_draft", {"reply_to_message_id": "m1"}, (0, 34, 1), False),
        ("update_draft", {}, (0, 37, 0), False),
        ("create_draft", {}, (0, 34, 1), False),
    ],
)
def test_a_known_gog_defect_blocks_only_the_affected_call_and_versions(operation, values, release, refused):
    assert (commands.known_defect(operation, values, release) is not None) == refused
