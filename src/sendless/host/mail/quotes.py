"""Finds quoted earlier messages by the marks that mail programs add.

Most marks are known by their shape, which is the same in every language.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from sendless.host.mail.recognition import Span, copied_words
from sendless.host.mail.sanitize import LINK_REMOVED

REPEATED = "[quoted from earlier in this thread]"
_MAX_CONTEXT = 300  # characters of a quotation that an answer beneath it may depend on

_ADDRESS = re.compile(r"(?<![\w.+'-])\w[\w.+'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_TIME = r"\d[:.]\d\d"
_LABEL = r"[ \t]{0,8}\*?[^\W\d][^:\uff1a\n@]{0,24}[:\uff1a]"
_WROTE = (
    r"(?:(?:On|Am|Le|El|Op|Il|Em)\b.{1,300}(?:\n.{0,200})?"
    r"\b(?:wrote|schrieb|a écrit|escribió|schreef|ha scritto|escreveu)\b.{0,200}"
    rf"|(?=.{{0,300}}@)(?=.{{0,300}}{_YEAR})(?=.{{0,300}}{_TIME})(?![ \t]{{0,8}}>).{{1,300}})[:\uff1a]"
)
_HEADERS = (
    r"\*?(?:From|Von|De|Van|Da) ?:.{1,300}\n"
    r"\*?(?:Sent|Date|To|Subject|Gesendet|Datum|Envoyé|Enviado|Enviada|Verzonden|Inviato)\b.*"
    # Labelled lines, of which the second or third has a date, and which have an address or a time.
    rf"|(?=(?:{_LABEL}.{{0,1000}}\n){{1,2}}{_LABEL}.{{0,60}}{_YEAR})"
    rf"(?=(?:.{{0,1000}}\n){{0,2}}.{{0,300}}(?:@|{_TIME}))(?:{_LABEL}.*\n){{2}}{_LABEL}.*"
)
_SEPARATOR = (
    r"(?:-{2,20} ?(?:Original|Forwarded) [Mm]essage.*|Begin forwarded message:)(?:\n{1,2}.*@.*)?"
    rf"|[ \t]{{0,8}}-{{4,20}} ?[^\W\d][^\n:-]{{3,40}}-{{4,20}}(?=\s{{0,8}}{_LABEL}).*"
)
_QUOTED_LINES = re.compile(rf"^(?:(?:{_WROTE}|.{{1,300}}:) *\n{{1,3}})?(?:[ \t]{{0,8}}>.*\n?)+", re.MULTILINE)
_HEADING = re.compile(rf"^(?:{_WROTE} *$|{_HEADERS}|{_SEPARATOR})", re.MULTILINE)
_FORWARD = re.compile(f"{_HEADERS}|{_SEPARATOR}")
_MARGIN = re.compile(r"^[ \t>]+", re.MULTILINE)
_LETTERS = re.compile(r"[^\W\d_]+")
_PHRASE = re.compile(r"(?<!\S)(?:[^\W\d_]{1,30}[.,;!?]?(?: |$)){6,10}")
_LINE, _LETTER = re.compile(".+"), re.compile(r"[^\W_]")


def quotations(text: str) -> Iterator[Span]:
    """Lines that begin with ">", and everything from the heading of an unprefixed quotation on."""
    done = 0
    for start, end in (*(found.span() for found in _QUOTED_LINES.finditer(text)), (len(text), len(text))):
        if heading := _HEADING.search(text, done, start):
            yield heading.start(), len(text)
            return
        if _FORWARD.match(_MARGIN.sub("", text[text.find(">", start) : end][:5000])):
            yield start, len(text)  # nobody answers between its lines, and some programs leave a ">" out
            return
        if end > start:
            yield start, end
        done = end


def without_quotes(text: str) -> str:
    edges = [0, *(edge for span in quotations(text) for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)).rstrip()


def quoted_senders(text: str) -> set[str]:
    """The first address in the heading of each quotation, at any depth."""
    if "@" not in text:
        return set()
    text = _MARGIN.sub("", text)
    addresses = (_ADDRESS.search(heading[0]) for heading in _HEADING.finditer(text))
    return {address[0] for address in addresses if address}


def quoted_phrase(text: str) -> str:
    """The first words in a quotation that are enough to find its original by. They have only letters."""
    for start, end in quotations(text):
        for line in _MARGIN.sub("", text[start:end][:20_000]).splitlines():
            if not ("@" in line or re.match(_LABEL, line) or line.endswith(":")) and (
                found := _PHRASE.search(line)
            ):
                return " ".join(_LETTERS.findall(found[0]))
    return ""


def without_repeats(text: str, earlier: str) -> str:
    """Folds the quoted lines that `earlier` has. Changed lines stay, and so do a few amid an answer."""
    if not (quoted := list(quotations(text))):
        return text
    remainder = list(text)
    for start, end in copied_words(text, [earlier]):
        remainder[start:end] = " " * (end - start)
    new_words = "".join(remainder).replace(LINK_REMOVED, " " * len(LINK_REMOVED))

    def is_repeat(line: re.Match[str]) -> bool:
        return not _LETTER.search(new_words, *line.span())

    pieces, done = [], 0
    for start, end in quoted:
        for repeats, run in groupby(_LINE.finditer(text, start, end), is_repeat):
            lines = list(run)
            first, last = lines[0].start(), lines[-1].end()
            is_needless = end == len(text) or last - first > _MAX_CONTEXT
            if repeats and is_needless and _LETTER.search(text, first, last):
                pieces += [text[done:first], REPEATED]
                done = last
    return "".join(pieces) + text[done:]
