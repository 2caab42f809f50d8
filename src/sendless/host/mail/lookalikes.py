"""Matches a pattern in text that is disguised with full-width or styled letters, or combining marks."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate

import regex

# Look-alikes of the punctuation in markers and tokens, where Unicode's own decomposition does not give them.
_PUNCTUATION = {
    "<": "\u02c2\u1438\u16b2\u2039\u227a\u276c\u276e\u2770\u27e8\u29fc\u3008\U0001d236",
    ">": "\u02c3\u1433\u203a\u227b\u276d\u276f\u2771\u27e9\u29fd\u3009\U00016f3f\U0001d237",
    "<<": "\u00ab\u226a\u27ea\u2aa1\u300a",
    ">>": "\u00bb\u226b\u27eb\u2aa2\u300b",
    "<<<": "\u22d8\u2af7",
    ">>>": "\u22d9\u2af8",
    "|": "\u00a6\u01c0\u2223\u23d0\u2502\u2503\u2758",
    "/": "\u2044\u2215\u29f8",
    "_": "\u02cd\u07fa\u2017\u203f\u2581",
}
_ASCII = {char: plain for plain, chars in _PUNCTUATION.items() for char in chars}
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_MARK_OR_INVISIBLE = regex.compile(r"[\p{M}\p{Default_Ignorable_Code_Point}]")


@lru_cache(4096)
def _fold(char: str) -> str:
    if char in _ASCII:
        return _ASCII[char]
    parts = _MARK_OR_INVISIBLE.sub("", unicodedata.normalize("NFKD", char))
    # A Hangul syllable or a whole-word ligature stays one character, so folding cannot multiply a text.
    return "".join(_ASCII.get(part, part) for part in parts) if parts.isascii() or len(parts) == 1 else char


def fold(text: str) -> str:
    """With each look-alike replaced by the plain characters that it imitates."""
    return text if text.isascii() else _NON_ASCII.sub(lambda match: "".join(map(_fold, match[0])), text)


def substitute(pattern: regex.Pattern[str], replace: Callable[[str], str], text: str) -> str:
    """Match against the text folded to plain characters, and replace those spans in the original."""
    if text.isascii():
        return pattern.sub(lambda match: replace(match[0]), text)
    spans = [match.span() for match in pattern.finditer(fold(text))]
    if not spans:
        return text
    starts = list(accumulate(map(len, map(_fold, text)), initial=0))
    pieces, done = [], 0
    for folded_start, folded_end in spans:
        start, end = max(bisect_right(starts, folded_start) - 1, done), bisect_left(starts, folded_end)
        pieces += [text[done:start], replace(text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def with_round_brackets(text: str) -> str:
    """Replaces everything that looks like an angle bracket with a parenthesis."""
    return "".join({"<": "(", ">": ")"}.get(_fold(char)[:1], char) for char in text)
