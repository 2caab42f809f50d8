"""How a tool is declared: a plain function, whose docstring is all the guidance that the model gets.

In it, {labels} stands for the agent's own, and {attach} and {collect} for how its files come and go.
"""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

from pydantic import Field
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sendless.host.gate import file_transfer
from sendless.host.gate.call import Answer, Call
from sendless.host.gate.config import GateConfig
from sendless.host.gate.tools import catalog
from sendless.host.policy.english import briefing
from sendless.host.policy.model import Model

GmailId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$", max_length=64)]


class Arguments(Model):
    """The base for a tool that works on one mailbox."""

    mailbox: str | None = Field(
        None, max_length=320, description="Needed only if you have several mailboxes."
    )


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Model]
    run: Callable[[Call, Any], Answer]

    def guidance(self, config: GateConfig) -> str:
        labels = json.dumps(config.policy.labels, ensure_ascii=False)
        text = self.description.replace("{attach}", file_transfer.how_to_attach(config))
        text = text.replace("{collect}", file_transfer.how_to_collect(config)).replace("{labels}", labels)
        action, _ = catalog.TOOLS[self.name]
        if action is None:
            return text
        return f"{text}\n\nThe owner's rules: {' '.join(briefing(config.policy, [action]))}"

    def schema(self) -> dict[str, Any]:
        return self.arguments.model_json_schema(schema_generator=_PlainSchema)


class _PlainSchema(GenerateJsonSchema):
    """Model APIs differ in what they make of unions with null, and titles only cost tokens."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if (key, value) != ("default", None)}


def tool(run: Callable[[Call, Any], Answer]) -> Tool:
    """Declare `run(call, arguments)`. It runs in a worker thread, to its end even if the client gives up."""
    return Tool(run.__name__, inspect.getdoc(run) or "", get_type_hints(run)["arguments"], run)
