"""Tell the owner which rule decides an action, on the facts that the gate itself would use."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sendless.host.common.lane_client import LaneClient
from sendless.host.common.refusal import Refusal
from sendless.host.gate import fetch
from sendless.host.gate.call import Answer, Call, Request, Shared
from sendless.host.gate.config import GateConfig
from sendless.host.gate.memory import Memory
from sendless.host.gate.refusal import NotAllowed
from sendless.host.gate.store.activity_log import ActivityLog
from sendless.host.gate.store.ledger import Ledger
from sendless.host.policy.decide import Facts, applies, concerning, conditions
from sendless.host.policy.english import sentence
from sendless.host.policy.hours import is_open
from sendless.host.policy.model import Action


def explain(
    config: GateConfig,
    ledger: Ledger,
    mailbox: str,
    action: Action,
    message_id: str | None,
    to: Sequence[str],
) -> dict[str, object]:
    if mailbox not in config.mailboxes:
        raise Refusal(f"{mailbox} is not a mailbox of this gate. Run `sendless apply`.")
    memories = (Memory[Any](64, 60, ledger.clock) for _ in range(3))
    log = ActivityLog(Path(config.state), config.agent)  # which nothing here opens
    call = Call(Shared(config, ledger, log, LaneClient, _no_tool, *memories), mailbox)
    mail = fetch.load(call, message_id) if message_id else None
    facts = mail.facts if mail else Facts()
    if action in ("draft", "send"):
        facts = replace(facts, recipients=tuple(to) or facts.senders)
    ruling = call.ruling(action, facts if mail or to else None)
    return {
        "action": action,
        "effect": ruling.effect,
        "rule": ruling.rule,
        "within_hours": is_open(config.policy.hours, ledger.clock()),
        "message": mail and {**mail.about, "routed_to": list(mail.routed), "whose": facts.whose},
        "rules": [
            {
                "rule": each.rule,
                "says": sentence(rule, [action]),
                "applies": applies(rule, facts),
                "conditions": conditions(rule, facts),
            }
            for each, rule in concerning(config.policy.rules, action, mailbox)
        ],
    }


def _no_tool(_: Request) -> Answer:
    raise NotAllowed
