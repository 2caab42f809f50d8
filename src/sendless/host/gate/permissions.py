"""What passes between a rule that says `ask` and whoever keeps the approvals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sendless.host.policy.model import Action


@dataclass
class Ask(Exception):
    """Raised before any side effect. Every field is plain JSON, to be stored with the request."""

    tool: str
    arguments: Mapping[str, Any]
    mailbox: str
    action: Action
    rule: str
    about: Mapping[str, Any]  # for the approver alone: it holds a sender's words, uncleaned
    covers: tuple[str, ...]  # digests of the questions that an approval answers, this one last


@dataclass(frozen=True)
class Approval:
    id: str
    approver: str
    covers: tuple[str, ...]  # as the Ask gave them
