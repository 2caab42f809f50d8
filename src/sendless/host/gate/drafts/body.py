"""A draft's text and HTML, in Gmail's order and markup: the agent's words, the signature, the original."""

import html
import re
from typing import NamedTuple

from sendless.host.gate.calls.call import Call
from sendless.host.gate.drafts.arguments import BodyFormat
from sendless.host.gate.drafts.remote_content import refuse_remote_content
from sendless.host.renderer.visible import visible_html

_LINE_CHARACTERS = 140  # gog does not fold HTML, and escaping can make six bytes of a character
_PIECE = re.compile(rf".{{1,{_LINE_CHARACTERS}}}(?:(?<= )|\Z)|.{{{_LINE_CHARACTERS}}}")
_COLLAPSIBLE_SPACE = re.compile(r"^ | (?= )")


class Section(NamedTuple):
    text: str
    html: str

    @classmethod
    def plain(cls, text: str) -> "Section":
        return cls(text, text and f'<div dir="auto">{as_html(text)}</div>')


def assemble(
    call: Call, words: str, body_format: BodyFormat, signature: str, original: Section | None
) -> Section:
    """Plain words get an HTML version too, without which Gmail's Send breaks their lines at 70 columns."""
    if body_format == "html" and call.config.closed:
        refuse_remote_content(words)
    sections = [Section("", words) if body_format == "html" else Section.plain(words)]
    if signature:
        text = visible_html(call.renderer, signature).text if body_format == "plain" else ""
        # Without this attribute, Gmail is reported to add a second signature.
        marked = f'<div dir="auto" class="gmail_signature" data-smartmail="gmail_signature">{signature}</div>'
        sections.append(
            Section(f"-- \n{text}", f'<span class="gmail_signature_prefix">-- </span><br>\n{marked}')
        )
    sections += [original] if original else []
    text = "\n\n".join(each.text for each in sections if each.text) if body_format == "plain" else ""
    return Section(text, "\n<br>\n".join(each.html for each in sections if each.html))


def as_html(text: str) -> str:
    """Keeps its line breaks and indentation."""

    def line(text: str) -> str:
        pieces = _PIECE.findall(_COLLAPSIBLE_SPACE.sub("\xa0", text.expandtabs(4)))
        escaped = [html.escape(piece, quote=False) for piece in pieces]
        # A line of the source may end at a space, or inside a tag.
        ends = [f"{piece[:-1]}\n" if piece.endswith(" ") else f"{piece}<wbr\n>" for piece in escaped[:-1]]
        return "".join([*ends, *escaped[-1:]])

    return "<br>\n".join(map(line, text.split("\n")))
