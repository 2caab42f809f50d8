"""Labels, archive, marks, trash and restore: applied, and only proposed."""

import pytest
from pydantic import ValidationError

from sendless.host.gate import ledger_admin
from sendless.host.policy.model import Policy
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE, World, letter
from tests.host.lane.running import ACCOUNT

JUSTIFICATION = {"evidence": "A newsletter, unread for a month.", "confidence": 0.9}
SPELLINGS = [
    "TRASH",
    "trash",
    " Trash ",
    "SPAM",
    "sPaM",
    "INBOX",
    "inbox",
    "Work,TRASH",
    "ſpam",
    "İNBOX",
    "ＴＲＡＳＨ",
]


@pytest.fixture
def message(world):
    return world.deliver(letter(Message_ID="<1@example.org>"))


def labels_of(world, message):
    return {world.box.labels[label] for label in world.box.message(message).labels}


def follow_up(world, **options):
    return world.deliver(letter(Subject="Re: Quote", In_Reply_To="<1@example.org>"), **options)


@pytest.mark.parametrize(
    ("tools", "labels"),
    [
        (["archive"], {"UNREAD"}),
        (["mark_read"], {"INBOX"}),
        (["mark_read", "mark_unread"], {"INBOX", "UNREAD"}),
        (["trash"], {"TRASH", "UNREAD"}),
        (["archive", "restore"], {"INBOX", "UNREAD"}),
        (["trash", "restore"], {"INBOX", "UNREAD"}),
        (["archive", "trash", "restore"], {"UNREAD"}),
    ],
)
def test_each_change_is_made_and_proved(world, message, tools, labels):
    receipts = [world.write(tool, message_id=message) for tool in tools]

    assert labels_of(world, message) == labels
    assert [(each["action"], each["applied"], each["proved"]) for each in receipts] == [
        (tool, True, True) for tool in tools
    ]
    assert len({each["digest"] for each in receipts}) == len(tools)


def test_a_label_goes_on_one_message_or_on_its_whole_thread(world, message):
    second = follow_up(world)
    with pytest.raises(Refused, match="Call create_label first"):
        world.write("label", message_id=message, add=["Work"])
    for name in ("work", "Clients/Acme", "Work"):
        world.write("create_label", name=name)

    world.write("label", thread_id=message, add=["WORK"])
    world.write("label", message_id=second, add=["Clients/Acme"], remove=["Work"])

    assert labels_of(world, message) == {"INBOX", "UNREAD", "Work"}
    assert labels_of(world, second) == {"INBOX", "UNREAD", "Clients/Acme"}


def test_a_label_call_cannot_reach_trash_spam_inbox_or_a_label_off_the_list(world, message):
    for name in [*SPELLINGS, "Private", world.google.add_label(ACCOUNT, "Private")]:
        for arguments in ({"add": [name]}, {"remove": [name]}):
            with pytest.raises(Refused, match="Action not allowed"):
                world.write("label", message_id=message, **arguments)
        with pytest.raises(Refused, match="Action not allowed"):
            world.write("create_label", name=name)

    assert world.writes() == []


@pytest.mark.parametrize("name", SPELLINGS)
def test_the_site_cannot_allow_a_system_label_under_any_spelling(world, message, name):
    try:
        Policy(labels=[name])
    except ValidationError:
        return
    world.configure(labels=[name])  # a look-alike is then a label of the user's own, and nothing more
    world.google.add_label(ACCOUNT, name)

    world.write("label", message_id=message, add=[name])

    assert labels_of(world, message) == {"INBOX", "UNREAD", name}


def test_a_label_whose_id_is_another_labels_name_is_not_mistaken_for_it(world, message):
    world.google.add_label(ACCOUNT, world.google.add_label(ACCOUNT, "Work"))

    world.write("label", message_id=message, add=["Work"])

    assert labels_of(world, message) == {"INBOX", "UNREAD", "Work"}


def test_a_rule_for_one_action_does_not_allow_the_other_tools(world, message):
    world.configure(rules=[{"effect": "allow", "actions": ["mark"]}])

    for tool in ("archive", "trash", "restore"):
        with pytest.raises(Refused, match="Action not allowed"):
            world.write(tool, message_id=message)
    assert world.write("mark_read", message_id=message)["applied"]


def test_without_an_organize_lane_there_are_no_such_tools():
    with World(lanes=["read", "draft"]) as world, pytest.raises(Refused, match="Action not allowed"):
        world.write("archive", message_id=world.deliver(letter()))


@pytest.mark.parametrize(
    "target", [{"query": "in:inbox"}, {"message_id": "in:inbox"}, {"message_id": "--query=a"}, {}]
)
def test_a_query_is_refused_as_a_target(world, message, target):
    with pytest.raises(Refused, match="Nothing was done"):
        world.write("trash", **target)
    assert world.google.requests() == []


def test_spam_is_not_restored_and_a_draft_is_not_trashed_with_its_thread(world, message):
    world.write("create_draft", mode="reply", message_id=message, body=NOTE["body"])

    with pytest.raises(Refused, match="That is in Spam"):
        world.write("restore", message_id=world.deliver(letter(), ["SPAM"]))
    with pytest.raises(Refused, match="drafts are left alone"):
        world.write("trash", thread_id=message)
    assert len(world.writes()) == 1


def test_a_repeat_does_not_undo_what_a_person_did_since(world, message):
    receipt = world.call("archive", idempotency_key="k", message_id=message)
    world.box.modify([world.box.message(message)], add=["INBOX"])

    assert world.call("archive", idempotency_key="k", message_id=message) == receipt
    with pytest.raises(Refused, match="already used for something else"):
        world.call("trash", idempotency_key="k", message_id=message)
    assert "INBOX" in labels_of(world, message)


def test_a_change_whose_answer_was_lost_is_proved_and_one_that_never_arrived_is_held(world, message):
    world.google.fault("POST", "*/modify", "cut_after")
    world.google.fault("POST", "*/modify", "cut_before")

    assert world.write("mark_read", message_id=message)["proved"]
    for _ in range(2):
        with pytest.raises(Refused, match="is held"):
            world.call("archive", idempotency_key="k", message_id=message)

    assert [each["action"] for each in ledger_admin.held(world.ledger)] == ["archive"]
    assert len(world.writes()) == 2


def test_propose_mode_records_proposals_and_changes_nothing():
    with World(lanes=["read"], organize="propose", labels=["News"]) as world:
        message = world.deliver(letter())
        with pytest.raises(Refused, match="needs your `evidence` and `confidence`"):
            world.write("archive", message_id=message)

        receipts = [
            world.write("create_label", name="News", **JUSTIFICATION),
            world.write("label", message_id=message, add=["News"], **JUSTIFICATION),
            *(
                world.call("trash", idempotency_key="k", message_id=message, **JUSTIFICATION)
                for _ in range(2)
            ),
        ]

        assert {(each["applied"], each["proposed"]) for each in receipts} == {(False, True)}
        assert world.writes() == []
        _, labelling, trashing = ledger_admin.proposals(world.ledger)
        mail = {
            "message_id": message,
            "subject": "Quote",
            "current_labels": ["INBOX", "UNREAD"],
            **JUSTIFICATION,
        }
        assert labelling.items() >= {**mail, "action": "label", "add": ["News"]}.items()
        assert trashing.items() >= {**mail, "action": "trash", "add": ["TRASH"]}.items()


def test_propose_mode_changes_nothing_even_with_an_organize_lane(world, message):
    world.configure(organize="propose")

    world.write("archive", message_id=message, **JUSTIFICATION)

    assert world.writes() == []
