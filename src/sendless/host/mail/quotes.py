"""Where a message repeats an earlier one. Mail programs mark that in a few customary ways."""

import re

_WROTE = (
    r"(?:On|Am|Le|El|Op|Il|Em)\b.{1,300}(?:\n.{0,200})?"
    r"\b(?:wrote|schrieb|a écrit|escribió|schreef|ha scritto|escreveu)\b.{0,200}:"
)
_HEADERS = (
    r"\*?(?:From|Von|De|Van|Da) ?:.{1,300}\n"
    r"\*?(?:Sent|Date|To|Subject|Gesendet|Datum|Envoyé|Enviado|Enviada|Verzonden|Inviato)\b"
)
_MARKED = re.compile(rf"^(?:(?:{_WROTE}|.{{1,300}}:) *\n{{1,3}})?(?:[ \t]{{0,8}}>.*\n?)+", re.MULTILINE)
_TO_THE_END = re.compile(
    rf"^(?:{_WROTE} *$|{_HEADERS}|-{{2,20}} ?(?:Original|Forwarded) [Mm]essage|Begin forwarded message:)",
    re.MULTILINE,
)


def without_quotes(text: str) -> str:
    """Lines that begin with ">" go, and so does all that follows the heading of an unmarked quotation."""
    return _TO_THE_END.split(_MARKED.sub("", text), maxsplit=1)[0].rstrip()
