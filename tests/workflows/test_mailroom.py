import pytest

from sendless.host.common.operations import READONLY
from sendless.site.mailroom import Mailroom
from sendless.workflows.mailroom import QUERY, SCOPES, LabelsAndFilters, plan_changes
from tests.credentials.controller import ACCOUNT

BILLING = '{ to = "Billing@example.com", label = "Agents/Billing", skip_inbox = true }'
NEWS = '{ to = "ops+news@example.com", label = "agents/News" }'
SYNC = ("mailroom", "sync")


def mailroom_edit(*filters, labels='"triage/unknown"'):
    table = f"[mailboxes.team.mailroom]\nlabels = [{labels}]\nfilters = [{', '.join(filters)}]"
    return "[agents.assistant]", f"{table}\n[agents.assistant]"


def labels_and_filters(google):
    box = google.mailbox(ACCOUNT)
    return [name for label, name in box.labels.items() if label != name], list(box.settings["filters"])


def labels_on_delivery(google, header):
    box = google.mailbox(ACCOUNT)
    message = box.deliver(f"From: a@example.net\r\n{header}\r\n\r\nHello\r\n".encode())
    return {box.labels[label] for label in message.labels} - {"UNREAD"}


@pytest.fixture
def with_mailroom(with_client):
    with_client.edit_site(*mailroom_edit(BILLING, NEWS))
    return with_client


def test_sync_sorts_mail_by_alias_and_a_second_run_changes_nothing(with_mailroom):
    assert with_mailroom.json(*SYNC, "--yes")["mailboxes"]["team"]["changes"] == [
        "create label triage",
        "create label triage/unknown",
        "create label Agents",
        "create label Agents/Billing",
        "create label agents/News",
        "create filter billing@example.com -> Agents/Billing, past the inbox",
        "create filter ops+news@example.com -> agents/News",
    ]
    assert labels_on_delivery(with_mailroom.google, "To: billing@example.com") == {"Agents/Billing"}
    assert labels_on_delivery(with_mailroom.google, "Delivered-To: ops+news@example.com") == {
        "agents/News",
        "INBOX",
    }
    assert labels_on_delivery(with_mailroom.google, f"To: {ACCOUNT}") == {"INBOX"}
    assert with_mailroom.succeeds(*SYNC).stdout == "team: unchanged\n"


def test_the_consent_is_narrow_and_is_neither_stored_nor_revoked_nor_merged_into_a_lane(
    with_mailroom, vault, tmp_path
):
    def stored_state():
        listed = vault.client.secrets.kv.v2.list_secrets("sendless/team/tokens", with_mailroom.mount)["data"][
            "keys"
        ]
        return listed, with_mailroom.store.current("sendless/team/tokens/read"), sorted(tmp_path.rglob("*"))

    with_mailroom.succeeds("authorize", "team", "read")
    before = stored_state()
    with_mailroom.succeeds(*SYNC, "--yes")
    assert (
        with_mailroom.consent_requests[-1]["scope"].split(),
        with_mailroom.consent_requests[-1]["access_type"],
    ) == (list(SCOPES), "online")
    assert stored_state() == before
    assert with_mailroom.google.token_works(with_mailroom.token("read"))
    assert with_mailroom.json("authorize", "team", "read")["lanes"]["team-read"]["scopes"] == [READONLY]


def test_the_difference_is_shown_and_nothing_changes_without_a_yes(with_mailroom):
    assert "team: create label triage\n" in with_mailroom.succeeds(*SYNC, "--dry-run").stdout
    assert "--yes" in with_mailroom.fails(2, *SYNC)
    assert labels_and_filters(with_mailroom.google) == ([], [])


def test_filters_follow_the_site_and_a_persons_own_are_left_alone(with_mailroom):
    own_filter = {
        "id": "theirs",
        "criteria": {"to": "billing@example.com"},
        "action": {"forward": "x@example.net"},
    }
    with_mailroom.google.configure(ACCOUNT, filters=[own_filter])
    with_mailroom.succeeds(*SYNC, "--yes")
    labels = labels_and_filters(with_mailroom.google)[0]
    with_mailroom.edit_site(*mailroom_edit(BILLING.replace("true", "false"), labels=""))
    assert 'forwards to "x@example.net"' in with_mailroom.succeeds(*SYNC, "team", "--yes").stderr
    assert labels_on_delivery(with_mailroom.google, "To: billing@example.com") == {"Agents/Billing", "INBOX"}
    assert labels_on_delivery(with_mailroom.google, "To: ops+news@example.com") == {"INBOX"}
    assert (labels_and_filters(with_mailroom.google)[0], labels_and_filters(with_mailroom.google)[1][0]) == (
        labels,
        own_filter,
    )


def test_a_sync_that_is_cut_off_is_finished_by_the_next(with_mailroom):
    with_mailroom.google.fault("POST", "*/settings/filters", "cut_after")
    with_mailroom.fails(3, *SYNC, "--yes")
    assert len(with_mailroom.json(*SYNC, "--yes")["mailboxes"]["team"]["changes"]) == 1
    assert len(labels_and_filters(with_mailroom.google)[1]) == 2


def test_another_account_or_a_missing_scope_changes_nothing(with_mailroom):
    with_mailroom.consent = lambda url: with_mailroom.google.consent(url, "ceo@example.com")
    assert f"is for ceo@example.com, not {ACCOUNT}" in with_mailroom.fails(1, *SYNC, "--yes")
    with_mailroom.consent = lambda url: with_mailroom.google.consent(url, ACCOUNT, SCOPES[:1])
    assert f"lacks {SCOPES[1]}" in with_mailroom.fails(1, *SYNC, "--yes")
    assert {
        request["method"] for request in with_mailroom.google.requests() if "gmail" in request["path"]
    } == {"GET"}


def test_a_site_that_declares_nothing_asks_for_no_consent(with_client):
    assert "No labels or filters" in with_client.fails(2, *SYNC)
    assert with_client.consent_requests == []


@pytest.mark.parametrize(
    ("edit", "is_deleted"),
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
def test_only_a_filter_exactly_as_the_kit_writes_it_is_ever_deleted(edit, is_deleted):
    managed = {
        "id": "1",
        "criteria": {"query": QUERY.format("a@example.com")},
        "action": {"addLabelIds": ["Label_1"]},
    }
    assert bool(plan_changes(Mailroom(), LabelsAndFilters({"Label_1": "A"}, [managed | edit]))) == is_deleted
