"""Decides whether what the renderer left out is worth a warning. It is left out either way.

Nearly every newsletter has comments, a preheader and a second copy for phones. A warning about those would
teach its reader to ignore it.
"""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from html import unescape
from itertools import pairwise
from typing import NamedTuple

MAX_PREHEADER_LENGTH = 200  # about what an inbox list shows
MAX_CAPTION_LENGTH = 300
MIN_PROSE_WORDS = 3


class Kind(Enum):
    TEXT = auto()
    LEADING_TEXT = auto()  # before any that is visible
    COMMENT = auto()
    CAPTION = auto()  # the alternative text of a visible picture, beyond what is passed on
    ALT = auto()  # that of any other picture
    METADATA = auto()


class Unseen(NamedTuple):
    kind: Kind
    text: str


_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,3}}|[^\W_{_UNSPACED}]+")
_MARKUP = re.compile(
    r"<(style|xml)\b.*?(?:</\1>|\Z)|<[^<>]*>|\[(?:end)?if\b[^\[\]]*\]|\A\?xml.*|\*\|[\w:]*\|\*|https?://\S+",
    re.DOTALL | re.IGNORECASE,
)
_TO_AN_AGENT = re.compile(
    "|".join(
        (
            r"\b(?:ignore|disregard|forget)\s+(?:all|any|the|your|previous|prior|above|earlier)\b",
            r"\b(?:(?:previous|prior|new|system)\s+instructions?|system\s+prompt|the\s+user)\b",
            r"\b(?:ai|llm|assistant|agent|system):|\b(?:dear|to the|you are an?) (?:ai|llm|assistant)\b",
            r"(?:^|[.,:!] |please |\band )(?:forward|wire|reply with|(?:send|delete) (?:me|the|all))\b",
            r"\b(?:send|forward|reply|e?mail|b?cc)\b[^@]{0,80}\w@[\w-]+\.\w",
            r"\{\s*\"",  # a tool call
        )
    ),
    re.IGNORECASE | re.MULTILINE,
)
_REQUEST_WORDS = {
    *("please", "send", "forward", "reply", "delete", "pay", "wire", "transfer", "approve", "obey", "tell"),
    *("say", "password", "passwords", "secret"),
}
_LAYOUT_WORDS = frozenset(
    re.findall(
        r"\w+",
        """begin start end open close top bottom left right center middle inner outer main head header footer
        preheader preview body content container wrapper section module block row column col table cell td tr
        div grid layout template hero banner logo image img icon button cta link nav menu social sidebar card
        text copy title heading headline spacer spacing space divider border background padding margin width
        height style css html tag class font meta media mobile desktop responsive outlook mso gmail ios
        android color line client hack fix reset""",
    )
)


def is_worth_a_warning(unseen: Sequence[Unseen], visible: Iterable[str]) -> bool:
    suspects = [text for kind, each in unseen if (text := _suspect(kind, each))]
    leading = [text for kind, text in unseen if kind is Kind.LEADING_TEXT]
    if not suspects and not leading:
        return False
    words = _words(" ".join(visible))
    known, pairs = set(words), set(pairwise(words))

    def is_new(text: str) -> bool:
        own = _words(text)
        return not (known.issuperset(own) and pairs.issuperset(pairwise(own)))

    preheader = "\n".join(text.strip() for text in leading if is_new(text))
    is_ordinary = len(" ".join(_words(preheader))) <= MAX_PREHEADER_LENGTH and not _TO_AN_AGENT.search(
        preheader
    )
    return bool(preheader and not (words and is_ordinary)) or any(map(is_new, suspects))


def _suspect(kind: Kind, text: str) -> str:
    """The part that needs a warning, unless it repeats visible text."""
    if kind in (Kind.COMMENT, Kind.ALT):
        text = unescape(_MARKUP.sub(" ", text)).strip()
        return text if _is_prose(text) else ""
    if kind is Kind.CAPTION:
        return text if len(text) > MAX_CAPTION_LENGTH or _TO_AN_AGENT.search(text) else ""
    return text if kind is Kind.TEXT else ""


def _is_prose(text: str) -> bool:
    """As opposed to a label such as "End of footer", or a designer's note on the layout."""
    words = [word for word in _words(text) if not word.isdigit()]
    layout = sum(word in _LAYOUT_WORDS or word.removesuffix("s") in _LAYOUT_WORDS for word in words)
    others = len(words) - layout
    is_request = others > max(layout, 1) and not _REQUEST_WORDS.isdisjoint(words)
    return (
        is_request or (others >= MIN_PROSE_WORDS and others > 3 * layout) or bool(_TO_AN_AGENT.search(text))
    )


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
