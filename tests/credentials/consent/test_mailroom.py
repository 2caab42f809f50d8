import pytest

from sendless.errors import BadInput
from sendless.host.common.operations import READONLY
from sendless.site.mailroom import Mailroom
from sendless.workflows.mailroom import QUERY, SCOPES, Found, changes
from tests.credentials.consent.workstation import ACCOUNT
from tests.site.sample import site

BILLING = '{ to = "Billing@example.com", label = "Agents/Billing", skip_inbox = true }'
NEWS = '{ to = "ops+news@example.com", label = "agents/News" }'
SYNC = ("mailroom", "sync")
slow = pytest.mark.slow


def table(*filters, labels='"triage/unknown"'):
    room = f"[mailboxes.team.mailroom]\nlabels = [{labels}]\nfilters = [{', '.join(filters)}]"
    return "[agents.assistant]", f"{room}\n[agents.assistant]"


def settings(google):
    box = google.mailbox(ACCOUNT)
    return [name for label, name in box.labels.items() if label != name], list(box.settings["filters"])


def arrives(google, header):
    box = google.mailbox(ACCOUNT)
    message = box.deliver(f"From: a@example.net\r\n{header}\r\n\r\nHello\r\n".encode())
    return {box.labels[label] for label in message.labels} - {"UNREAD"}


@pytest.fixture
def room(ready):
    ready.edit(*table(BILLING, NEWS))
    return ready


@slow
def test_sync_sorts_each_aliass_mail_and_a_second_run_changes_nothing(room):
    assert room.json(*SYNC, "--yes")["mailboxes"]["team"]["changes"] == [
        "create label triage",
        "create label triage/unknown",
        "create label Agents",
        "create label Agents/Billing",
        "create label agents/News",
        "create filter billing@example.com -> Agents/Billing, past the inbox",
        "create filter ops+news@example.com -> agents/News",
    ]
    assert arrives(room.google, "To: billing@example.com") == {"Agents/Billing"}
    assert arrives(room.google, "Delivered-To: ops+news@example.com") == {"agents/News", "INBOX"}
    assert arrives(room.google, f"To: {ACCOUNT}") == {"INBOX"}
    assert room.ok(*SYNC).stdout == "team: unchanged\n"


@slow
def test_the_consent_is_narrow_and_is_neither_stored_nor_revoked_nor_merged_into_a_lane(
    room, vault, tmp_path
):
    def kept():
        listed = vault.client.secrets.kv.v2.list_secrets("sendless/team/tokens", room.mount)["data"]["keys"]
        return listed, room.store.current("sendless/team/tokens/read"), sorted(tmp_path.rglob("*"))

    room.ok("authorize", "team", "read")
    before = kept()
    room.ok(*SYNC, "--yes")
    assert (room.links[-1]["scope"].split(), room.links[-1]["access_type"]) == (list(SCOPES), "online")
    assert kept() == before
    assert room.google.token_works(room.token("read"))
    assert room.json("authorize", "team", "read")["lanes"]["team-read"]["scopes"] == [READONLY]


@slow
def test_the_difference_is_shown_and_nothing_changes_without_a_yes(room):
    assert "team: create label triage\n" in room.ok(*SYNC, "--dry-run").stdout
    assert "--yes" in room.refused(2, *SYNC)
    assert settings(room.google) == ([], [])


@slow
def test_filters_follow_the_site_and_a_persons_own_are_left_alone(room):
    theirs = {
        "id": "theirs",
        "criteria": {"to": "billing@example.com"},
        "action": {"forward": "x@example.net"},
    }
    room.google.configure(ACCOUNT, filters=[theirs])
    room.ok(*SYNC, "--yes")
    labels = settings(room.google)[0]
    room.edit(*table(BILLING.replace("true", "false"), labels=""))
    assert 'forwards to "x@example.net"' in room.ok(*SYNC, "team", "--yes").stderr
    assert arrives(room.google, "To: billing@example.com") == {"Agents/Billing", "INBOX"}
    assert arrives(room.google, "To: ops+news@example.com") == {"INBOX"}
    assert (settings(room.google)[0], settings(room.google)[1][0]) == (labels, theirs)


@slow
def test_a_sync_that_is_cut_off_is_finished_by_the_next(room):
    room.google.fault("POST", "*/settings/filters", "cut_after")
    room.refused(3, *SYNC, "--yes")
    assert len(room.json(*SYNC, "--yes")["mailboxes"]["team"]["changes"]) == 1
    assert len(settings(room.google)[1]) == 2


@slow
def test_another_account_or_a_missing_scope_changes_nothing(room):
    room.answer = lambda url: room.google.consent(url, "ceo@example.com")
    assert f"is for ceo@example.com, not {ACCOUNT}" in room.refused(1, *SYNC, "--yes")
    room.answer = lambda url: room.google.consent(url, ACCOUNT, SCOPES[:1])
    assert f"lacks {SCOPES[1]}" in room.refused(1, *SYNC, "--yes")
    assert {request["method"] for request in room.google.requests() if "gmail" in request["path"]} == {"GET"}


@slow
def test_a_site_that_declares_nothing_asks_for_no_consent(ready):
    assert "No labels or filters" in ready.refused(2, *SYNC)
    assert ready.links == []


@pytest.mark.parametrize(
    ("edit", "is_ours"),
    [
        ({}, True),
        ({"criteria": {"query": QUERY.format("a@example.com"), "from": "b@example.com"}}, False),
        ({"criteria": {"query": "to:a@example.com"}}, False),
        ({"action": {"addLabelIds": ["Label_1"], "forward": "x@example.net"}}, False),
        ({"action": {"addLabelIds": ["Label_1"], "removeLabelIds": ["UNREAD"]}}, False),
        ({"action": {"addLabelIds": ["STARRED"]}}, False),
        ({"action": {}}, False),
    ],
)
def test_only_a_filter_exactly_as_the_kit_writes_it_is_ever_deleted(edit, is_ours):
    ours = {
        "id": "1",
        "criteria": {"query": QUERY.format("a@example.com")},
        "action": {"addLabelIds": ["Label_1"]},
    }
    assert bool(changes(Mailroom(), Found({"Label_1": "A"}, [ours | edit]))) == is_ours


@pytest.mark.parametrize(
    ("account", "declared", "words"),
    [
        (ACCOUNT, '{ to = "OPS@example.com", label = "A" }', "the mailbox's own address"),
        ("first.last@gmail.com", '{ to = "firstlast@googlemail.com", label = "A" }', "own address"),
        (ACCOUNT, '{ to = "a@example.com", label = "A", forward = "x@example.net" }', "cannot forward"),
        (ACCOUNT, '{ to = "a@example.com OR is:unread", label = "A" }', "not a mail address"),
        (ACCOUNT, '{ to = "a@example.com", label = "Trash" }', "Gmail's own labels"),
        (ACCOUNT, '{ to = "a@example.com", label = "A//B" }', "not a label's name"),
        (ACCOUNT, '{ to = "a@example.com", label = "A", skip_inbx = true }', 'Did you mean "skip_inbox"'),
        (ACCOUNT, f"{BILLING}, {BILLING.lower()}", "listed twice"),
    ],
)
def test_a_filter_that_could_take_or_leak_the_owners_mail_is_refused(account, declared, words):
    with pytest.raises(BadInput, match=f"mailboxes.team.*{words}"):
        site(ACCOUNT, account, *table(declared))
