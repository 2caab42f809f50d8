"""Turn pydantic's validation errors for a site file into one readable error."""

import re
from collections.abc import Sequence

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sendless.errors import BadInput, suggest
from sendless.site.likely_causes import Table, misnamed_table, missing_key_hint, unknown_key_hint
from sendless.site.values import quoted

NOUNS = {"lanes": "a lane", "clients": "a lane", "actions": "an action", "builds": "an architecture"}
EXPECTED_TYPES = {
    "string_type": "text in quotes",
    "int_type": "a whole number, without quotes",
    "bool_type": "true or false, without quotes",
    "tuple_type": "a list, such as [...] or tables under [[double brackets]]",
    "dict_type": "a table",
    "model_type": "a table",
}
TABLE_LISTS = ("rules", "schedules")
SYNONYMS = {"amd64": "x86_64", "arm64": "aarch64"}


def to_bad_input(error: ValidationError, document: Table) -> BadInput:
    # A misspelt key is also a missing key, and the misspelling is the better clue.
    first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    if misnamed := misnamed_table(document, first["loc"]):
        return misnamed
    keys = [key for key in first["loc"] if key != "[key]"]
    if first["loc"][-1:] == ("[key]",) or first["type"] == "extra_forbidden":
        keys.pop()
    return BadInput(_dotted_path(keys), *_cause_and_next_step(first, keys, document))


def _dotted_path(keys: Sequence[str | int]) -> str:
    """Dotted keys. A table in a list is counted from 1; a value in a list is shown in the cause instead."""
    parts = keys[:-1] if keys and isinstance(keys[-1], int) and keys[-2] not in TABLE_LISTS else keys
    return "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in parts)[1:] or "top level"


def _cause_and_next_step(
    details: ErrorDetails, keys: Sequence[str | int], document: Table
) -> tuple[str, str]:
    kind, value, context = details["type"], details["input"], details.get("ctx", {})
    names = [key for key in keys if isinstance(key, str)]
    if kind == "extra_forbidden":
        key = str(details["loc"][-1])
        return f"{quoted(key)} is not a known key.", unknown_key_hint(document, keys, key)
    if kind == "missing" and names[-1] == "sha256":
        return "The source is not pinned to a digest.", "Run `sendless pin DIR`, or add the file's sha256."
    if kind == "missing":
        return "This key is required.", missing_key_hint(
            document, keys
        ) or "Add it; docs/site.md describes it."
    if kind == "literal_error":
        noun = "a kind of build" if names[-2:-1] == ["builds"] else NOUNS.get(names[-1], "a choice here")
        choices = re.findall(r"'([^']*)'", context["expected"])
        return f"{quoted(value)} is not {noun}.", suggest(SYNONYMS.get(str(value), str(value)), choices)
    if kind == "value_error":
        return str(context["error"]), ""
    if kind == "too_short":
        return "This is empty.", "Add at least one."
    if kind in EXPECTED_TYPES:
        return "This is the wrong kind of value.", f"Write {EXPECTED_TYPES[kind]}."
    return f"{quoted(value)} is not accepted.", f"{details['msg']}."
