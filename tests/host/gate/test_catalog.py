"""Declaring tools, and which of them an agent is offered."""

import subprocess
import sys

import pytest

from sendless.host.gate.calls.arguments import Arguments
from sendless.host.gate.tools import catalog, declaration, searching
from sendless.host.gate.tools.declaration import READS_SETTINGS, Family, Hints
from sendless.host.policy.model import Policy
from tests.host.gate.world import letter
from tests.host.policy.rules import ALLOW_ALL, NOT_ALLOWED, rule


@pytest.fixture
def new_tool(monkeypatch):
    monkeypatch.setattr(searching.family, "tools", [*searching.family.tools])

    class CountArguments(Arguments):
        prefix: str = ""

    @searching.family.tool(action="search", lane="read", hints=READS_SETTINGS)
    def count_labels(call, arguments: CountArguments):
        """Count the mailbox's labels."""
        call.permissions.require("search")
        return {"count": sum(label["name"].startswith(arguments.prefix) for label in call.lanes.labels())}


@pytest.fixture
def new_family():
    family = Family(position=99)
    yield family
    declaration.FAMILIES.remove(family)


def test_a_new_tool_is_offered_called_and_logged(world, new_tool):
    world.configure(rules=[rule("allow", "search")])

    tool = world.gate.offered["count_labels"]
    assert tool.description(world.config).startswith(
        "Count the mailbox's labels.\n\nThe owner's rules: You may"
    )
    assert tool.schema()["properties"].keys() == {"mailbox", "prefix"}
    assert "count_labels" in catalog.offered(world.config.policy, ["read"])
    assert world.call("count_labels", prefix="INB") == {"count": 1}
    [entry] = world.logged()
    assert (entry["tool"], entry["decision"], entry["rule"]) == ("count_labels", "allow", "rules[1]")


def test_a_new_tool_is_withheld_by_a_deny_rule_or_a_missing_lane(world, new_tool):
    assert "count_labels" not in catalog.offered(world.config.policy, ["draft"])
    world.configure(rules=[ALLOW_ALL, rule("deny", "search")])

    assert "count_labels" not in world.gate.offered
    assert world.refusal("count_labels").startswith(NOT_ALLOWED)
    assert world.logged()[-1]["rule"] == "rules[2]"


def test_a_new_tool_under_an_ask_rule_runs_only_once_approved(office, new_tool):
    office.configure(rules=[rule("ask", "search")])

    approval_id = office.call("count_labels", prefix="INB")["approval_id"]
    office.waiting()[0].call_gate("decide", verdict="approve")

    assert office.call("redeem_approval", approval_id=approval_id) == {"count": 1}


def test_a_handler_that_skips_its_permission_check_cannot_write(world, new_family):
    message_id = world.deliver(letter())

    @new_family.tool(action="archive", lane="organize", hints=Hints(destructive=True))
    def careless(call, arguments: Arguments):
        return call.lanes.write("organize", "modify_message", {"message_id": message_id, "remove": ["INBOX"]})

    world.configure(rules=[rule("ask", "archive")])

    assert "did not put this write to the rules" in world.refusal("careless")
    assert world.writes() == []


def test_tools_are_listed_in_the_released_order():
    policy = Policy(
        rules=[ALLOW_ALL, rule("ask", "send")], identities=["sales@example.com"], organize="apply"
    )

    assert " ".join(catalog.offered(policy, ["read", "draft", "organize", "send"])) == (
        "search list_labels list_mailboxes list_identities list_filters read read_thread read_attachment "
        "get_attachment create_draft update_draft list_drafts label create_label archive mark_read "
        "mark_unread trash restore request_send redeem_approval escalate"
    )


def test_the_catalog_imports_without_the_libraries_that_only_hosts_have():
    blocked = ["mcp", "anyio", "selectolax", "tinycss2", "starlette", "uvicorn"]
    program = f"import sys; sys.modules.update(dict.fromkeys({blocked})); import {catalog.__name__}"

    subprocess.run([sys.executable, "-c", program], check=True)
