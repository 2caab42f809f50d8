"""Matches an entry of a rule's `subjects` or `labels`.

Each is read in two ways: as it is written, and loosely, with * standing for any text. The loose reading can
only restrict. `\\*` is a real star in both.
"""

import re
from collections.abc import Sequence

from sendless.host.policy.values import fold_text, is_label_within

_WILDCARD = re.compile(r"(?<!\\)\*")
_START = "\n"  # folded text has none


def has_wildcard(entry: str) -> bool:
    return bool(_WILDCARD.search(entry))


def subject_matches(entry: str, subject: str, *, loosely: bool = False) -> bool:
    folded = fold_text(subject)
    if any(fold_text(text) in folded for text in _spellings(entry)):
        return True
    return loosely and _contains_in_order(folded, _pieces(entry))


def label_matches(entry: str, label: str, *, loosely: bool = False) -> bool:
    """An entry covers the labels that are nested in it. Loosely, "Legal/" is "Legal" too."""
    if any(is_label_within(label, name) for name in _spellings(entry)):
        return True
    pieces = _pieces(entry.rstrip("/"))
    pieces[0] = _START + pieces[0]
    pieces[-1] += "/"
    return loosely and _contains_in_order(f"{_START}{fold_text(label)}/", pieces)


def _spellings(entry: str) -> set[str]:
    return {entry, entry.replace("\\*", "*")}


def _pieces(entry: str) -> list[str]:
    return [fold_text(piece.replace("\\*", "*")) for piece in _WILDCARD.split(entry)]


def _contains_in_order(text: str, pieces: Sequence[str]) -> bool:
    """Not a regular expression, which a hostile subject could make backtrack."""
    position = 0
    for piece in pieces:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return True
