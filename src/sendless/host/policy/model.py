"""What the owner lets an agent do. These are the agent's keys in the site file, as the gate receives them."""

import hashlib
import json
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sendless.host.policy import values
from sendless.host.policy.text_match import label_matches
from sendless.host.policy.values import OneOrMore

Action = Literal["search", "read", "draft", "label", "archive", "mark", "trash", "restore", "send"]
Effect = Literal["allow", "ask", "deny"]
ReplyGuard = Literal["auto-responder", "list", "bounce", "self"]

TRIAGE_LABEL = "triage/unknown"


class StrictModel(BaseModel):
    """Immutable, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Rule(StrictModel):
    """It applies where all of its conditions hold. A list holds if any of its entries does."""

    name: values.Text | None = Field(None, max_length=60, description="How the activity log refers to it.")
    effect: Effect = Field(description="Deny beats ask, and ask beats allow.")
    actions: Annotated[tuple[Action, ...], OneOrMore] = Field(description="What it decides.")
    mailboxes: Annotated[tuple[str, ...] | None, OneOrMore] = Field(
        None, description="Only in these of the agent's mailboxes."
    )
    senders: Annotated[tuple[values.Pattern, ...] | None, OneOrMore] = Field(
        None, description="Addresses or domains in From. An allow does not hold for a forged one."
    )
    dmarc_pass: StrictBool | None = Field(None, description="Whether Gmail's own DMARC check passed.")
    recipients: Annotated[tuple[values.Pattern, ...] | None, OneOrMore] = Field(
        None, description="Addresses or domains. Each recipient of a draft is decided by itself."
    )
    labels: Annotated[tuple[values.Text, ...] | None, OneOrMore] = Field(
        None, description="Labels on the message, or nested under these. To restrict, * is any text."
    )
    subjects: Annotated[tuple[values.Text, ...] | None, OneOrMore] = Field(
        None, description="Text that the subject contains, in any case. To restrict, * is any text."
    )
    older_than: values.Age | None = Field(None, description='Since Gmail received it, such as "30d".')
    newer_than: values.Age | None = Field(None, description='Since Gmail received it, such as "12h".')
    attachments: StrictBool | None = Field(None, description="Whether it has any.")
    kind: Literal["account-security"] | None = Field(
        None, description="One-time codes, password resets and sign-in links. Denied unless a rule names it."
    )

    @property
    def depends_on_mail(self) -> bool:
        unconditional = ("name", "effect", "actions", "mailboxes")
        return any(value is not None for key, value in vars(self).items() if key not in unconditional)

    @property
    def needs_authenticated_sender(self) -> bool:
        """Anyone can write any From, so by itself it is enough to restrict but not to allow."""
        return self.effect == "allow" and bool(self.senders) and self.dmarc_pass is None

    def log_name(self, number: int) -> str:
        return self.name or f"rules[{number}]"

    @field_validator("actions")
    @classmethod
    def _reject_allowed_send(cls, actions: tuple[Action, ...], info: ValidationInfo) -> tuple[Action, ...]:
        if info.data.get("effect") == "allow" and "send" in actions:
            raise ValueError(
                'No rule can allow "send": mail leaves only when a person says so. '
                'Give it a rule of its own with effect = "ask", or send the draft from Gmail.'
            )
        return actions

    @model_validator(mode="after")
    def _check_age_range(self) -> Self:
        older, newer = self.older_than, self.newer_than
        if older and newer and values.duration(older) >= values.duration(newer):
            raise ValueError(f"No mail is older than {older} and newer than {newer}. Write a rule for each.")
        return self


class Hours(StrictModel):
    timezone: values.Zone = Field(description='An IANA name, such as "Europe/Berlin".')
    days: Annotated[tuple[values.Weekday, ...], OneOrMore] = Field(
        values.DAYS, description="The days on which the hours begin."
    )
    start: values.TimeOfDay = Field(description="By the clock on the wall there.")
    end: values.TimeOfDay = Field(description="On the next day, unless it is later than the start.")


class Limits(StrictModel):
    calls_per_minute: int = Field(240, ge=1, description="Tool calls in any 60 seconds.")
    concurrent_calls: int = Field(16, ge=1, le=32, description="Tool calls in progress at once.")
    recipients: int = Field(50, ge=1, le=100, description="To, Cc and Bcc of one draft, together.")


class Policy(StrictModel):
    rules: tuple[Rule, ...] = Field(
        (), description="Deny beats ask, ask beats allow, and what no rule allows is blocked."
    )
    transparency: Literal["invisible", "counted", "outlined"] = Field(
        "invisible", description="What a search says of the mail that the rules hold back."
    )
    hours: Hours | None = Field(None, description="Outside these, every call is refused.")
    log_retention_days: int = Field(
        400, ge=1, le=36_500, strict=True, description="How long the activity log keeps an entry."
    )
    identities: tuple[values.Address, ...] = Field(
        (), description="Its addresses on Gmail's send-as list. It sees their mail alone, and drafts as them."
    )
    triage: StrictBool = Field(False, description="Show it the headers of mail that belongs to no address.")
    keep_links: bool = Field(False, description="Show the agent the links in the mail that it reads.")
    allow_replies_to: tuple[ReplyGuard, ...] = Field(
        (), description="Kinds of mail to which a drafted reply is otherwise refused."
    )
    labels: tuple[values.UserLabel, ...] = Field(
        (), validate_default=True, description="The only labels that the agent may create, add and remove."
    )
    organize: Literal["apply", "propose"] = Field(
        "apply", description='With "propose", the organizing tools change nothing and feed a report.'
    )
    limits: Limits = Field(Limits(), description="Past these, a call is refused at once.")

    @field_validator("labels")
    @classmethod
    def _check_labels(cls, labels: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        restricting = [rule for rule in info.data.get("rules", ()) if rule.effect != "allow"]
        entries = [entry for rule in restricting for entry in rule.labels or ()]
        for label in labels:
            if any(label_matches(entry, label, loosely=True) for entry in entries):
                raise ValueError(
                    f'The agent could remove "{label}", and so lift the rule that depends on it. '
                    "Take it off this list, or give the rule another label."
                )
        needs_triage_label = info.data.get("triage") and TRIAGE_LABEL not in labels
        return (*labels, TRIAGE_LABEL) if needs_triage_label else labels

    def allows(self, action: Action) -> bool:
        """Whether the action could ever go ahead: on some mail, in some mailbox, perhaps after approval."""
        rules = [rule for rule in self.rules if action in rule.actions]
        denials = [rule for rule in rules if rule.effect == "deny"]
        return len(denials) < len(rules) and all(rule.depends_on_mail or rule.mailboxes for rule in denials)

    def version(self) -> str:
        """Changes with any setting. Defaults are left out, so that a release with a new key keeps it."""
        settings = self.model_dump(mode="json", include=set(Policy.model_fields), exclude_defaults=True)
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
