"""Splits results into pages that OpenClaw will not truncate, which would cut off a wrapper's end marker."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import regex

from sendless.host.mail.wrapper import wrap

T = TypeVar("T")

PAGE_SIZE = 15_000  # OpenClaw cuts at 16,000
_RESERVED = 400  # kept free for the keys around the entries, and for the next page's token
_MIN_SLICE = 500


@dataclass(frozen=True)
class Entry:
    """One message: trusted fields from the gate, and the sender's texts, which may span pages."""

    id: str
    facts: Mapping[str, object]
    texts: Mapping[str, str]


@dataclass(frozen=True)
class Position:
    """A position in an entry's concatenated texts."""

    id: str
    offset: int


def as_json(answer: object) -> str:
    return json.dumps(answer, ensure_ascii=False)


def size(answer: object) -> int:
    """As JavaScript counts it, where an emoji is two characters."""
    return len(as_json(answer).encode("utf-16-le")) // 2


def largest_fitting(build: Callable[[int], object], maximum: int, room: int = PAGE_SIZE - _RESERVED) -> int:
    """The largest n up to `maximum` for which build(n) fits, or 0."""
    if size(build(maximum)) <= room:
        return maximum
    return bisect_right(range(1, maximum), room, key=lambda n: size(build(n)))


def fitting(items: Sequence[T], room: int = PAGE_SIZE - _RESERVED) -> Sequence[T]:
    """As many of the first items as fit."""
    return items[: largest_fitting(lambda count: items[:count], len(items), room)]


def fill_page(entries: Iterable[Entry], start: Position) -> tuple[list[dict[str, object]], Position | None]:
    """Returns one page and the start of the next. Consumes no more entries than it needs."""
    page: list[dict[str, object]] = []
    for entry in entries:
        offset = start.offset if entry.id == start.id else 0
        room = PAGE_SIZE - _RESERVED - size(page)
        if page and size(_slice(entry, offset, offset + _MIN_SLICE)) > room:
            return page, Position(entry.id, offset)
        end = _break_offset(entry, offset, room)
        page.append(_slice(entry, offset, end))
        if end < _length(entry):
            return page, Position(entry.id, end)
    return page, None


def _length(entry: Entry) -> int:
    return sum(map(len, entry.texts.values()))


def _slice(entry: Entry, start: int, end: int) -> dict[str, object]:
    fields = dict(entry.facts)
    for key, text in entry.texts.items():
        if part := text[max(start, 0) : max(end, 0)]:
            fields[key] = wrap(part)
        start, end = start - len(text), end - len(text)
    return fields


def _break_offset(entry: Entry, start: int, room: int) -> int:
    """Prefers a nearby line end, then a word end, then a grapheme boundary."""
    remaining = max(_length(entry) - start, 0)
    count = largest_fitting(lambda n: _slice(entry, start, start + n), min(remaining, PAGE_SIZE), room)
    if count == remaining:
        return start + count
    earliest = start + count * 9 // 10
    tail = "".join(entry.texts.values())[earliest : start + count + 1]
    for unit in (r".*\n", r"\S*\s", r"\X"):
        if ends := [found.end() for found in regex.finditer(unit, tail) if found.end() < len(tail)]:
            return earliest + ends[-1]
    return start + count
