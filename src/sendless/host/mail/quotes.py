"""Removes quoted earlier messages, recognized by the marks that mail programs add."""

import re

_WROTE = (
    r"(?:On|Am|Le|El|Op|Il|Em)\b.{1,300}(?:\n.{0,200})?"
    r"\b(?:wrote|schrieb|a écrit|escribió|schreef|ha scritto|escreveu)\b.{0,200}:"
)
_HEADERS = (
    r"\*?(?:From|Von|De|Van|Da) ?:.{1,300}\n"
    r"\*?(?:Sent|Date|To|Subject|Gesendet|Datum|Envoyé|Enviado|Enviada|Verzonden|Inviato)\b"
)
_QUOTED_LINES = re.compile(rf"^(?:(?:{_WROTE}|.{{1,300}}:) *\n{{1,3}})?(?:[ \t]{{0,8}}>.*\n?)+", re.MULTILINE)
_QUOTE_HEADING = re.compile(
    rf"^(?:{_WROTE} *$|{_HEADERS}|-{{2,20}} ?(?:Original|Forwarded) [Mm]essage|Begin forwarded message:)",
    re.MULTILINE,
)


def without_quotes(text: str) -> str:
    """Removes lines that begin with ">", and everything from the heading of an unprefixed quotation on."""
    return _QUOTE_HEADING.split(_QUOTED_LINES.sub("", text), maxsplit=1)[0].rstrip()
