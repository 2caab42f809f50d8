"""Mistakes in a site file that the parser and validation see only by their effects."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel

from sendless.errors import BadInput, suggest
from sendless.site.model import Agent, Host, Mailbox, Site
from sendless.site.values import quoted

Table = Mapping[str, Any]
Keys = Sequence[str | int]

NAMED_TABLES: dict[str, tuple[type[BaseModel], str]] = {
    "mailboxes": (Mailbox, "a mailbox"),
    "agents": (Agent, "an agent"),
    "hosts": (Host, "a host"),
}
NEAREST_HEADER = "A key belongs to the nearest [header] above it."


def syntax_hint(text: str, message: str) -> str:
    """The next step for tomllib's `message`, which gives a position and little else."""
    if "Cannot overwrite a value" in message:
        return f"That table has this key already. {NEAREST_HEADER}"
    if "Unescaped" in message:
        return "Put text that has a backslash in single quotes."
    found = ""
    if position := re.search(r"line (\d+), column (\d+)", message):
        found = text.split("\n")[int(position[1]) - 1][int(position[2]) - 1 :]
    if found.startswith("```"):
        return "Remove the lines with ```, which belong to the page that this was copied from."
    if found.startswith("\r") and found != "\r":
        return "Save the file with Unix or Windows line ends."
    if not found[:1].isascii():
        return (
            f"It has a {unicodedata.name(found[0], 'stray character').lower()} there. Type that part again."
        )
    return "Correct that line."


def misnamed_table(document: Table, keys: Keys) -> BadInput | None:
    """For an error at `keys`. In TOML, a sub-table under a misspelt name silently defines a second agent."""
    if len(keys) < 2 or keys[0] not in NAMED_TABLES:
        return None
    section, name = str(keys[0]), str(keys[1])
    model, noun = NAMED_TABLES[section]
    tables, required = document[section], [key for key, x in model.model_fields.items() if x.is_required()]
    defined = [x for x, table in tables.items() if isinstance(table, dict) and table.keys() & required]
    if name in defined:
        return None
    if name in model.model_fields:
        cause = f"{quoted(name)} is a key of {noun}, whose name is left out."
        return BadInput(section, cause, _where_it_belongs(name, document, [section]))
    if not (defined and isinstance(tables[name], dict)):
        return None
    listed = _listed_names(document, section)
    if name not in listed:
        step = f"{suggest(name, defined)} For a new one, give [{section}.NAME] its {' and '.join(required)}."
        return BadInput(section, f"{quoted(name)} is not {noun} of this site.", step)
    for other in get_close_matches(name, [each for each in defined if each not in listed], n=1):
        cause = f"The rest of the file knows {quoted(other)} as {quoted(name)}."
        return BadInput(section, cause, f"Did you mean {quoted(name)} in its header?")
    return None


def unknown_key_hint(document: Table, keys: Keys, key: str) -> str:
    """For a key that the table at `keys` cannot have: what it is a misspelling of, or where it belongs."""
    allowed = list(_model_at(keys).model_fields)
    alike = get_close_matches(key.lower(), allowed, n=1, cutoff=0.8)
    if not keys:
        for section in NAMED_TABLES:
            if isinstance(document.get(section), dict) and key in document[section]:
                return f'Did you mean "{section}.{key}"?'
    everywhere = {name for _, _, model in _tables(Site) for name in model.model_fields}
    if key in everywhere:
        place = _where_it_belongs(key, document, keys)
        return f"{suggest(key, alike)} If not: {place}" if alike else place
    if not alike and (meant := get_close_matches(key.lower(), sorted(everywhere), n=1, cutoff=0.8)):
        return f"{suggest(key, meant)} {_where_it_belongs(meant[0], document, keys)}"
    return suggest(key, allowed)


def missing_key_hint(document: Table, keys: Keys) -> str | None:
    """A key that is typed too far down is not refused there, if that table has one of the same name."""
    table: Any = document
    for step in keys[:-1]:
        table = table[step]
    for name, value in table.items():
        if isinstance(value, list) and any(isinstance(each, dict) and keys[-1] in each for each in value):
            header = ".".join(map(str, keys[:-1]))
            return f"Add it under [{header}]. The one under [[{header}.{name}]] is that table's own."
    return None


def _where_it_belongs(key: str, document: Table, found_at: Keys) -> str:
    """The tables that take the key. If some are in the same agent, mailbox or host, only those."""
    homes = [(path, is_list) for path, is_list, model in _tables(Site) if key in model.model_fields]
    near = [(path, is_list) for path, is_list in homes if path and path[:1] == tuple(found_at[:1])]
    places = [_header(path, is_list, document, found_at) for path, is_list in near or homes]
    return f"It belongs {' or '.join(places)}. {NEAREST_HEADER}"


def _header(path: tuple[str, ...], is_list: bool, document: Table, found_at: Keys) -> str:
    if not path:
        return "at the top level"
    if path[0] in NAMED_TABLES:
        tables, fields = document.get(path[0]), NAMED_TABLES[path[0]][0].model_fields
        names = [name for name in tables if name not in fields] if isinstance(tables, dict) else []
        if len(found_at) > 1 and found_at[0] == path[0]:
            names = [str(found_at[1])]
        if len(names) == 1 and names[0].isprintable():
            path = (path[0], names[0], *path[2:])
    return f"under [[{'.'.join(path)}]]" if is_list else f"under [{'.'.join(path)}]"


def _listed_names(document: Table, section: str) -> list[object]:
    """The agents that hosts list, or the mailboxes that agents list."""
    tables = document.get({"agents": "hosts", "mailboxes": "agents"}.get(section, ""))
    lists = (
        [x.get(section) for x in tables.values() if isinstance(x, dict)] if isinstance(tables, dict) else []
    )
    return [name for names in lists if isinstance(names, list) for name in names]


def _tables(
    model: type[BaseModel], path: tuple[str, ...] = (), is_list: bool = False
) -> Iterator[tuple[tuple[str, ...], bool, type[BaseModel]]]:
    """Each kind of table that a site has: its header, whether that has double brackets, and its model."""
    yield path, is_list, model
    for key, field in model.model_fields.items():
        if found := _nested_model(field.annotation):
            inner, containers = found
            yield from _tables(inner, (*path, key, *["NAME"] * containers.count(dict)), tuple in containers)


def _model_at(keys: Keys) -> type[BaseModel]:
    model: type[BaseModel] = Site
    rest = list(keys)
    while rest:
        model, containers = _nested_model(model.model_fields[str(rest[0])].annotation) or (model, [])
        del rest[: 1 + len(containers)]
    return model


def _nested_model(annotation: object) -> tuple[type[BaseModel], list[object]] | None:
    """The model inside a field's type, and the dicts and tuples that lead to it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation, []
    origin = getattr(annotation, "__origin__", None)
    found = next(filter(None, map(_nested_model, get_args(annotation))), None)
    return found and (found[0], [origin, *found[1]] if origin in (dict, tuple) else found[1])
