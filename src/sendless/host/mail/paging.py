"""Answers that end before OpenClaw's cut-off, which would take a wrapper's end with it."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import regex

from sendless.host.mail.wrapper import wrap

PAGE_SIZE = 15_000  # OpenClaw cuts at 16,000
_ENVELOPE = 400  # kept free for the keys around the entries, and for the next page's token
_SMALLEST_PIECE = 500


@dataclass(frozen=True)
class Entry:
    """One message: what the gate itself says of it, and the sender's texts, which may run over pages."""

    id: str
    facts: Mapping[str, object]
    texts: Mapping[str, str]


@dataclass(frozen=True)
class Place:
    """A character of an entry's texts, taken end to end."""

    id: str
    offset: int


def as_json(answer: object) -> str:
    return json.dumps(answer, ensure_ascii=False)


def size(answer: object) -> int:
    """As JavaScript counts it, where an emoji is two characters."""
    return len(as_json(answer).encode("utf-16-le")) // 2


def largest_fitting(build: Callable[[int], object], most: int, room: int = PAGE_SIZE - _ENVELOPE) -> int:
    """The largest n up to `most` for which build(n) fits, or 0."""
    if size(build(most)) <= room:
        return most
    return bisect_right(range(1, most), room, key=lambda n: size(build(n)))


def fill(entries: Iterable[Entry], start: Place) -> tuple[list[dict[str, object]], Place | None]:
    """One page, and where the next begins. Takes no more entries than it must."""
    page: list[dict[str, object]] = []
    for entry in entries:
        offset = start.offset if entry.id == start.id else 0
        room = PAGE_SIZE - _ENVELOPE - size(page)
        if page and size(_piece(entry, offset, offset + _SMALLEST_PIECE)) > room:
            return page, Place(entry.id, offset)
        end = _end(entry, offset, room)
        page.append(_piece(entry, offset, end))
        if end < _length(entry):
            return page, Place(entry.id, end)
    return page, None


def _length(entry: Entry) -> int:
    return sum(map(len, entry.texts.values()))


def _piece(entry: Entry, start: int, end: int) -> dict[str, object]:
    piece = dict(entry.facts)
    for key, text in entry.texts.items():
        if part := text[max(start, 0) : max(end, 0)]:
            piece[key] = wrap(part)
        start, end = start - len(text), end - len(text)
    return piece


def _end(entry: Entry, start: int, room: int) -> int:
    """Where to stop: after a line if one ends nearby, else after a word, else between two letters."""
    left = max(_length(entry) - start, 0)
    count = largest_fitting(lambda n: _piece(entry, start, start + n), min(left, PAGE_SIZE), room)
    if count == left:
        return start + count
    earliest = start + count * 9 // 10
    tail = "".join(entry.texts.values())[earliest : start + count + 1]
    for unit in (r".*\n", r"\S*\s", r"\X"):
        if ends := [found.end() for found in regex.finditer(unit, tail) if found.end() < len(tail)]:
            return earliest + ends[-1]
    return start + count
