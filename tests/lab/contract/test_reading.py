"""Searching, reading, settings and labels."""

import pytest

from sendless.lab.google.wire import decode
from tests.lab.contract.driver import ACCOUNT

pytestmark = pytest.mark.slow


@pytest.fixture
def read(gog):
    gog.enrol("read")
    return lambda *args: gog("read", "--readonly", "--gmail-no-send", "gmail", *args)


@pytest.fixture
def organize(gog):
    gog.enrol("organize")
    return lambda *args: gog("organize", "--gmail-no-send", "gmail", *args)


def test_search_gives_headers_and_label_names(gog, read, both_versions):
    message = gog.receive("Grüße", From='"Müller, Jörg" <sales@example.org>')
    gog.mailbox.modify([gog.mailbox.message(message)], [gog.mailbox.create_label("Deals")], ["UNREAD"])
    [row] = read("messages", "search", "--", "from:sales@example.org").json["messages"]
    assert (row.pop("internalDateIso", None) is None) == gog.legacy
    assert row == {
        "id": message,
        "threadId": message,
        "date": row["date"],
        "from": '"Müller, Jörg" <sales@example.org>',
        "subject": "Grüße",
        "labels": ["INBOX", "Deals"],
    }


def test_search_pages_in_gmails_order_which_is_not_strictly_by_date(gog, read):
    ids = [gog.receive() for _ in range(3)]
    first = read("messages", "search", "--max=2", "--", "invoice").json
    second = read("messages", "search", "--max=2", f"--page={first['nextPageToken']}", "--", "invoice").json
    assert [row["id"] for row in first["messages"] + second["messages"]] == [ids[1], ids[2], ids[0]]
    assert second["nextPageToken"] == ""
    assert read("messages", "search", "--", "absent").json == {"messages": [], "nextPageToken": ""}
    assert read("messages", "search", "--", " ").failed(2, "missing query")


def test_a_full_message_comes_with_its_body_and_attachments(gog, read):
    content = bytes(range(256)) * 600
    message = gog.receive(body="Bitte überweisen.", attachment=content)
    full = read("get", "--", message).json
    assert full["body"] == "Bitte überweisen.\n"
    assert full["headers"]["message_id"] == "<0@example.org>"
    assert full["message"]["internalDate"].isdecimal()
    assert [part["partId"] for part in full["message"]["payload"]["parts"]] == ["0", "1"]
    [listed] = full["attachments"]
    assert (listed["filename"], listed["mimeType"], listed["size"]) == (
        "März.pdf",
        "application/pdf",
        len(content),
    )

    out = gog.folder / "download"
    saved = read("attachment", f"--out={out}", "--", message, listed["attachmentId"]).json
    assert saved == {"path": str(out), "cached": False, "bytes": len(content)}
    assert out.read_bytes() == content


def test_a_raw_message_is_exact_and_has_no_parsed_headers(gog, read):
    raw = b"Subject: caf\xe9\r\n\r\n\xff\x00"
    result = read("get", "--format=raw", "--", gog.google.deliver(ACCOUNT, raw)).json
    assert decode(result["message"]["raw"]) == raw
    assert set(result["headers"].values()) == {""}


def test_metadata_has_the_headers_asked_for_and_no_body(gog, read):
    message = gog.receive(Reply_To="desk@example.org")

    def names(*flags):
        result = read("get", "--format=metadata", *flags, "--", message).json
        assert "body" not in result
        assert result["message"]["snippet"] == "Please pay."
        return {header["name"] for header in result["message"]["payload"]["headers"]}

    assert names() == {"From", "To", "Subject", "Date", "Message-ID"}
    assert names("--headers=reply-to,Subject") == {"Reply-To", "Subject"}


def test_a_thread_has_its_messages_in_order(gog, read):
    ids = [gog.receive(), gog.receive("Re: Invoice", In_Reply_To="<0@example.org>")]
    thread = read("thread", "get", "--", ids[0]).json["thread"]
    assert [message["id"] for message in thread["messages"]] == ids
    assert decode(thread["messages"][1]["payload"]["body"]["data"]) == b"Please pay.\n"


def test_an_unknown_id_exits_5_and_a_malformed_one_exits_1(read):
    assert read("get", "--", "abc").failed(5, "Google API error (404 notFound)")
    assert read("get", "--", "xyz").failed(1, "Google API error (400 invalidArgument)")


SETTINGS = {
    "sendas list": ("sendAs", [{"sendAsEmail": "desk@example.com", "verificationStatus": "accepted"}]),
    "filters list": (
        "filters",
        [{"id": "1", "criteria": {"from": "a"}, "action": {"forward": "b@example.org"}}],
    ),
    "forwarding list": ("forwardingAddresses", [{"forwardingEmail": "b@example.org"}]),
    "autoforward get": ("autoForwarding", {"enabled": True, "emailAddress": "b@example.org"}),
    "vacation get": ("vacation", {"enableAutoReply": True, "responseSubject": "Away"}),
}


def test_settings_are_shown_and_disabled_ones_are_empty(gog, read):
    for command, (key, value) in SETTINGS.items():
        if key != "sendAs":
            assert read("settings", *command.split()).json == {key: type(value)()}
        gog.google.configure(ACCOUNT, **{key: value})
        assert read("settings", *command.split()).json == {key: value}


def test_a_new_label_is_listed_and_a_look_alike_is_refused(organize):
    label = organize("labels", "create", "--", "Deals/Open").json["label"]
    assert {"id": label["id"], "name": "Deals/Open", "type": "user"} in organize("labels", "list").json[
        "labels"
    ]
    for name in ("deals/open", "Deals-Open"):
        assert organize("labels", "create", "--", name).failed(2, "label already exists")


@pytest.mark.parametrize(
    ("target", "second"), [("messages", ["INBOX", "UNREAD"]), ("thread", ["INBOX", "Label_1"])]
)
def test_labels_go_on_a_message_or_its_whole_thread(gog, organize, target, second):
    ids = [gog.receive(), gog.receive("Re: Invoice", In_Reply_To="<0@example.org>")]
    label = gog.mailbox.create_label("Deals")
    result = organize(target, "modify", f"--add={label}", "--remove=UNREAD", "--", ids[0]).json
    assert result == {"modified": ids[0], "addedLabels": [label], "removedLabels": ["UNREAD"]}
    assert [gog.mailbox.message(each).labels for each in ids] == [["INBOX", label], second]


def test_a_label_flag_splits_at_commas_ignores_case_and_can_trash(gog, organize):
    message = gog.receive()
    assert organize("messages", "modify", "--add=starred,tRaSh", "--", message).json["removedLabels"] is None
    assert "TRASH" in gog.mailbox.message(message).labels
    assert organize("messages", "modify", "--add=INBOX", "--remove=TRASH", "--", message).code == 0
    assert set(gog.mailbox.message(message).labels) == {"INBOX", "UNREAD", "STARRED"}
    assert organize("messages", "modify", "--add=absent", "--", message).failed(1, "Invalid label")


def test_a_label_id_wins_over_a_label_that_is_named_like_it(gog, organize):
    message = gog.receive()
    first, _ = gog.mailbox.create_label("Deals"), gog.mailbox.create_label("Label_1")
    assert organize("messages", "modify", f"--add={first}", "--", message).json["addedLabels"] == [first]
