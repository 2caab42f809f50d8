"""Gmail's own verdicts on who sent a message, from the Authentication-Results that it put on top."""

import re
from typing import NamedTuple

from sendless.host.mail.addresses import normal, within
from sendless.host.mail.message import Message

_GMAIL = "mx.google.com"
_WORDS = ("pass", "fail", "softfail", "neutral", "policy", "temperror", "permerror", "none")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"')
_COMMENT = re.compile(r"\([^()]*\)")
_DEEPEST_COMMENT = 4


class Verdicts(NamedTuple):
    """Each is one of a few fixed words, so it can stand outside the wrapper."""

    spf: str = "none"
    dkim: str = "none"
    dmarc: str = "none"


def verdicts(message: Message) -> Verdicts:
    server, *results = _clauses(message.get("authentication-results"))
    if server[:1] != [_GMAIL]:
        return Verdicts()

    def of(method: str) -> list[list[str]]:
        return [words for words in results if words and words[0].startswith(f"{method}=")]

    spf, dkim, dmarc = of("spf"), of("dkim"), of("dmarc")
    return Verdicts(
        _word(spf[0]) if len(spf) == 1 else "none",
        min(map(_word, dkim), key=_WORDS.index, default="none"),  # one good signature is enough
        _word(dmarc[0]) if len(dmarc) == 1 and _concerns_the_author(dmarc[0], message) else "none",
    )


def _clauses(header: str) -> list[list[str]]:
    """Quotations and comments go first: Gmail copies the sender's envelope address into both."""
    text = _QUOTED.sub("", header.lower())
    for _ in range(_DEEPEST_COMMENT):
        text = _COMMENT.sub(" ", text)
    return [[]] if re.search(r'["()\\]', text) else [clause.split() for clause in text.split(";")]


def _word(clause: list[str]) -> str:
    word = clause[0].partition("=")[2]
    return word if word in _WORDS else "none"


def _concerns_the_author(clause: list[str], message: Message) -> bool:
    """A pass for one domain says nothing of a From that this parser reads as another."""
    checked = [word.removeprefix("header.from=") for word in clause if word.startswith("header.from=")]
    domain = normal(message.sender.address).rpartition("@")[2] if message.sender else ""
    return _word(clause) != "pass" or (len(checked) == 1 and bool(domain) and within(domain, checked[0]))
