"""Describe the JSON that may leave. A shape returns a value rebuilt from the parts that it knows."""

import re
from collections.abc import Callable
from typing import Any

Shape = Callable[[Any], Any]


class Misfit(Exception):
    """Its arguments are the path to the value, outermost first."""


def scalar(value: object) -> object:
    if isinstance(value, dict | list):
        raise Misfit
    return value


def anything(value: object) -> object:
    """For what the far side only stores or shows to the model."""
    return value


def dropped(_value: object) -> None:
    """For a field that is taken out, with no refusal."""


def matching(pattern: str) -> Shape:
    compiled = re.compile(pattern, re.ASCII)

    def shape(value: object) -> object:
        if not (isinstance(value, str) and compiled.fullmatch(value)):
            raise Misfit
        return value

    return shape


def table(scalars: str = "", /, **nested: Shape) -> Shape:
    """An object with no field but these. `scalars` lists names, with spaces between."""
    fields = dict.fromkeys(scalars.split(), scalar) | nested

    def shape(value: object) -> object:
        if not isinstance(value, dict):
            raise Misfit
        rebuilt = {}
        for name, item in value.items():
            if (field := fields.get(name)) is None:
                raise Misfit(name)
            try:
                if field is not dropped:
                    rebuilt[name] = None if item is None else field(item)
            except Misfit as misfit:
                raise Misfit(name, *misfit.args) from None
        return rebuilt

    return shape


def each(item: Shape) -> Shape:
    def shape(value: object) -> object:
        if not isinstance(value, list):
            raise Misfit
        return list(map(item, value))

    return shape


def by_type(default: str = "", /, **kinds: Shape) -> Shape:
    """An object whose `type` says which shape its other fields have."""

    def shape(value: object) -> object:
        kind = value.get("type", default) if isinstance(value, dict) else None
        if not isinstance(value, dict) or not isinstance(kind, str) or kind not in kinds:
            raise Misfit("type")
        rest = kinds[kind]({name: item for name, item in value.items() if name != "type"})
        return {"type": kind, **rest} if "type" in value else rest

    return shape


def text_or(other: Shape) -> Shape:
    return lambda value: value if isinstance(value, str) else other(value)
