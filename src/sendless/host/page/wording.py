"""Tools, decisions and rules, in an owner's words."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sendless.host.common.approvers import OWNER_PREFIX
from sendless.host.common.egress_reports import LOG_TOOL, REASONS
from sendless.host.policy.english import describe_hours, describe_scope
from sendless.host.policy.model import Policy, Rule

REVIEW = "(review)"  # the `tool` of a person's decision in the log


class Phrase(NamedTuple):
    icon: str
    to_do: str
    done: str


_OTHER = Phrase("dot", "use a tool that it does not have", "Used a tool")
TOOLS = {
    "search": Phrase("search", "search the mailbox", "Searched the mailbox"),
    "read": Phrase("read", "read a message", "Read a message"),
    "read_thread": Phrase("read", "read a conversation", "Read a conversation"),
    "read_attachment": Phrase("read", "read a message's file", "Read a message's file"),
    "get_attachment": Phrase("read", "download a message's file", "Downloaded a message's file"),
    "create_draft": Phrase("draft", "write a draft", "Wrote a draft"),
    "update_draft": Phrase("draft", "change a draft", "Changed a draft"),
    "request_send": Phrase("send", "send a draft", "Asked to send a draft"),
    "escalate": Phrase("flag", "flag something for you", "Flagged something for you"),
    "label": Phrase("folder", "change the labels of mail", "Changed the labels of mail"),
    "create_label": Phrase("folder", "create a label", "Created a label"),
    "archive": Phrase("folder", "archive mail", "Archived mail"),
    "mark_read": Phrase("folder", "mark mail as read", "Marked mail as read"),
    "mark_unread": Phrase("folder", "mark mail as unread", "Marked mail as unread"),
    "trash": Phrase("trash", "move mail to the trash", "Moved mail to the trash"),
    "restore": Phrase("folder", "put mail back in the inbox", "Put mail back"),
    "redeem_approval": Phrase("dot", "check on a request", "Checked on its requests"),
    "list_drafts": Phrase("dot", "list its drafts", "Listed its drafts"),
    "list_labels": Phrase("dot", "list the labels", "Listed the labels"),
    "list_filters": Phrase("dot", "list the filters", "Listed the filters"),
    "list_identities": Phrase("dot", "list its addresses", "Listed its addresses"),
    "list_mailboxes": Phrase("dot", "list its mailboxes", "Listed its mailboxes"),
}
ESCALATIONS = {
    "instructions_in_mail": "A message gives it orders",
    "failed_dmarc": "A message may be forged",
    "missing_capability": "A task that it cannot do",
    "other": "Something for you to look at",
}
_DECISIONS = {
    "approved": ("good", "{who} allowed it to {to_do}"),
    "denied": ("bad", "{who} did not allow it to {to_do}"),
    "seen": ("", "{who} saw what it had flagged"),
    "stale": ("", "A request to {to_do} was closed, because the draft or the rules had changed"),
    "sending": ("good", "{who} approved a send"),
    "sent": ("good", "The mail that {who} approved was sent"),
    "not_sent": ("warn", "The mail that {who} approved did not leave"),
    "held": ("warn", "It is not known whether the mail that {who} approved has left"),
    "altered": ("bad", "Mail left that differs from what {who} approved"),
}
_BUILT_IN_RULES = {
    "default": "No rule allows this, and what no rule allows is blocked.",
    "account-security": "Built-in rule: it is kept from codes, password resets and sign-in links.",
    "routing": "Built-in rule: this mail is not addressed to it.",
    "relabel": "Built-in rule: it may not change a label so as to see more.",
    "limits": "It made more calls than its limit allows.",
}
_EFFECTS = {"allow": "It may", "ask": "It needs your approval to", "deny": "It may never"}


class Line(NamedTuple):
    icon: str
    tone: str  # good, warn, bad or none
    text: str
    note: str = ""


def phrase(tool: str) -> Phrase:
    return TOOLS.get(tool, _OTHER)


def tool_of(entry: Mapping[str, Any]) -> str:
    """A call that a person approved is logged under the tool that collects the approval."""
    return str((entry["tool"] == "redeem_approval" and entry["ids"].get("approved_tool")) or entry["tool"])


def person(approver: str | None) -> str:
    if approver and approver.startswith(OWNER_PREFIX):
        return approver.removeprefix(OWNER_PREFIX).capitalize()
    return f"{approver} (at a terminal)" if approver else "Someone"


def describe(entry: Mapping[str, Any], policy: Policy) -> Line:
    tool, outcome, ids = tool_of(entry), entry["outcome"], entry["ids"]
    icon, to_do, done = phrase(tool)
    if tool == REVIEW:
        tone, text = _DECISIONS.get(ids["state"], ("", "{who} decided a request to {to_do}"))
        text = text.format(who=person(entry["approver"]), to_do=phrase(ids["approved_tool"]).to_do)
        signed = ids["state"] == "sending" and "passkey" in ids
        return Line("person", tone, text, f"Signed with the passkey {ids['passkey']}." if signed else "")
    if tool == LOG_TOOL:
        what = REASONS.get(entry["rule"], "a request")
        return Line("stop", "bad", "Was stopped from reaching outside", f"The network refused {what}.")
    if tool == "(flood)":
        return Line("stop", "bad", f"Was refused {ids['calls']:,} more times", _BUILT_IN_RULES["limits"])
    if tool == "(retention)":
        return Line("dot", "", "Old entries were removed from this record")
    if outcome == "asked":
        return Line(icon, "warn", f"Asked to {to_do}")
    if outcome == "refused" and (entry["decision"] == "deny" or entry["rule"] == "limits"):
        return Line("stop", "bad", f"Was not allowed to {to_do}", describe_refusal(entry["rule"], policy))
    if outcome != "done":
        may_have = outcome != "refused" or entry["digest"]  # A digest is logged once a write is admitted.
        note = "It may have happened all the same." if may_have else "No rule refused it."
        return Line("alert", "warn", f"Tried to {to_do}, and got an error", note)
    if ids.get("proposed"):
        return Line(icon, "", f"Proposed to {to_do}", "Nothing was changed.")
    if tool == "search":
        return Line(icon, "", f"{done}, and found {count(len(ids.get('message_ids', ())), 'message')}")
    approved = "approved_tool" in ids
    return Line(icon, "", done, f"Allowed by {person(entry['approver'])}." if approved else "")


def describe_refusal(name: str, policy: Policy) -> str:
    """The log has a rule's name or number, and the site may have changed since."""
    for number, rule in enumerate(policy.rules, start=1):
        if rule.log_name(number) == name and rule.effect == "deny":
            return f"{rule_title(rule, number)}, as it stands today: {describe_rule(rule)}"
    if name == "hours":
        hours = f" It works {describe_hours(policy.hours)}." if policy.hours else ""
        return f"That was outside its hours.{hours}"
    return _BUILT_IN_RULES.get(name, f"The rule {name} refused it. The rules have changed since.")


def rule_title(rule: Rule, number: int) -> str:
    return f"Rule {number}" + (f", “{rule.name}”" if rule.name else "")


def describe_rule(rule: Rule) -> str:
    return f"{_EFFECTS[rule.effect]} {describe_scope(rule, rule.actions)}."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
