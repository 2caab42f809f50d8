"""Gmail's SPF, DKIM and DMARC results, from the topmost Authentication-Results header."""

import re
from typing import NamedTuple

from sendless.host.mail.addresses import is_within_domain, normalize
from sendless.host.mail.message import Message

_GMAIL_SERVER = "mx.google.com"
_WORDS = ("pass", "fail", "softfail", "neutral", "policy", "temperror", "permerror", "none")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"')
_COMMENT = re.compile(r"\([^()]*\)")
_MAX_COMMENT_DEPTH = 4


class Verdicts(NamedTuple):
    """Each is one of a few fixed words, so it is safe outside the untrusted-content wrapper."""

    spf: str = "none"
    dkim: str = "none"
    dmarc: str = "none"


def verdicts(message: Message) -> Verdicts:
    server, *results = _clauses(message.get("authentication-results"))
    if server[:1] != [_GMAIL_SERVER]:
        return Verdicts()

    def clauses_for(method: str) -> list[list[str]]:
        return [words for words in results if words and words[0].startswith(f"{method}=")]

    spf, dkim, dmarc = clauses_for("spf"), clauses_for("dkim"), clauses_for("dmarc")
    return Verdicts(
        _result(spf[0]) if len(spf) == 1 else "none",
        min(map(_result, dkim), key=_WORDS.index, default="none"),  # one good signature is enough
        _result(dmarc[0]) if len(dmarc) == 1 and _matches_from_domain(dmarc[0], message) else "none",
    )


def _clauses(header: str) -> list[list[str]]:
    """Quoted strings and comments are removed first, since Gmail copies the envelope sender into both."""
    text = _QUOTED.sub("", header.lower())
    for _ in range(_MAX_COMMENT_DEPTH):
        text = _COMMENT.sub(" ", text)
    return [[]] if re.search(r'["()\\]', text) else [clause.split() for clause in text.split(";")]


def _result(clause: list[str]) -> str:
    word = clause[0].partition("=")[2]
    return word if word in _WORDS else "none"


def _matches_from_domain(clause: list[str], message: Message) -> bool:
    """A pass counts only if Gmail checked the domain that this parser finds in From."""
    checked = [word.removeprefix("header.from=") for word in clause if word.startswith("header.from=")]
    domain = normalize(message.sender.address).rpartition("@")[2] if message.sender else ""
    same_domain = len(checked) == 1 and bool(domain) and is_within_domain(domain, checked[0])
    return same_domain or _result(clause) != "pass"
