"""How a tool is declared: `@family.tool(...)` on its handler.

The handler's name is the tool's name, the type of its `arguments` is the schema, and its docstring is the
description. In that, {labels}, {attach} and {collect} are replaced with text for the particular agent.
"""

import inspect
import json
from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, get_type_hints

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sendless.host.common.operations import LaneKind
from sendless.host.gate.calls.call import Answer, Call
from sendless.host.gate.config import GateConfig
from sendless.host.gate.files import transfer
from sendless.host.policy.english import describe_policy
from sendless.host.policy.model import Action, Policy, StrictModel

# A handler runs in a worker thread, and runs to its end even if the client cancels the call.
Handler = Callable[[Call, Any], Answer]
Condition = Callable[[Policy, Set[Action]], bool]  # is also given the actions that the agent's lanes serve


class Hints(NamedTuple):
    """The tool's MCP annotations. A call of a tool that is not read-only is logged before it runs."""

    read_only: bool = False
    destructive: bool = False  # it can change or remove what exists, and not only add to it
    idempotent: bool = True
    open_world: bool = False  # it can return text from outside senders, or lead to mail being sent


READS_MAIL = Hints(read_only=True, open_world=True)
READS_SETTINGS = Hints(read_only=True)


@dataclass(frozen=True)
class Tool:
    name: str
    action: Action | None  # None if no rule applies to it
    lane: LaneKind
    hints: Hints
    arguments: type[StrictModel]
    handler: Handler
    template: str
    offered_if: Condition

    def description(self, config: GateConfig) -> str:
        labels = json.dumps(config.policy.labels, ensure_ascii=False)
        text = self.template.replace("{attach}", transfer.attach_instructions(config))
        text = text.replace("{collect}", transfer.download_instructions(config)).replace("{labels}", labels)
        if self.action is None:
            return text
        return f"{text}\n\nThe owner's rules: {' '.join(describe_policy(config.policy, [self.action]))}"

    def schema(self) -> dict[str, Any]:
        return self.arguments.model_json_schema(schema_generator=_PlainSchema)


class Family:
    """The tools of one module. They are listed by their family's `position`, and then as declared."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.tools: list[Tool] = []
        FAMILIES.append(self)

    def tool(
        self,
        *,
        action: Action | None,
        lane: LaneKind,
        hints: Hints,
        footer: str = "",
        offered_if: Condition = lambda *_: True,
    ) -> Callable[[Handler], Handler]:
        """`footer` is added to the description. `offered_if` is a condition besides the rules and lanes."""

        def declare(handler: Handler) -> Handler:
            name, arguments = handler.__name__, get_type_hints(handler)["arguments"]
            template = f"{inspect.getdoc(handler)}\n\n{footer}".rstrip()
            self.tools.append(Tool(name, action, lane, hints, arguments, handler, template, offered_if))
            return handler

        return declare


FAMILIES: list[Family] = []


class _PlainSchema(GenerateJsonSchema):
    """Leaves out unions with null, which model APIs treat inconsistently, and titles, which cost tokens."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if (key, value) != ("default", None)}
