"""Finds the links in an HTML body, and the content that a reader does not see."""

import re

from sendless.host.mail.sanitize import clean
from sendless.host.renderer.html.nodes import list_nodes
from sendless.host.renderer.html.render import Layout
from sendless.host.renderer.html.writer import Writer
from sendless.host.renderer.results import Inspection, Link

_URL_ATTRIBUTES = re.compile(r"(?:xlink:)?href|src|srcset|(?:form)?action|background|poster|data|ping")
_CSS_URL = re.compile(r"""url\(\s*['"]?([^'")]*)""", re.IGNORECASE)
_NUMBER = r"[+-]?\d{1,6}(?:\.\d{1,6})?(?:px|pt|em|%)?|auto"
_KEYWORD = r"[a-z0-9_]{1,16}(?:[/-][a-z0-9]{1,10})?"
_NO_SENTENCE = r"(?!.*(?:/\*|\b(?:[^\W\d_]{1,30} ){4}[^\W\d_])).*"
# Presentational attributes, with the values that have no room for a message.
_HARMLESS = {
    name: re.compile(values, re.IGNORECASE | re.DOTALL)
    for names, values in {
        "width height size border cellpadding cellspacing colspan rowspan span hspace vspace": _NUMBER,
        "start value": _NUMBER,
        "color bgcolor bordercolor text link vlink alink": r"#?[a-z0-9]{1,20}|rgba?\([\d\s.,%]{1,30}\)",
        "dir lang align valign role target type scope clear nowrap noshade reversed rules frame": _KEYWORD,
        "charset aria-hidden data-smartmail": _KEYWORD,
        "rel": r"(?:(?:noopener|noreferrer|nofollow|external|ugc)\s*){1,5}",
        "class style face": _NO_SENTENCE,
    }.items()
    for name in names.split()
}


def inspect_html(source: str) -> Inspection:
    layout, (nodes, complete) = Layout(source, keep_links=True), list_nodes(source)
    text = clean(layout.out.text())
    hidden = [each.text.strip() for each in layout.unseen if each.text.strip()] + _altered(layout.out, text)
    links = []
    for tag, attributes, content in nodes:
        for name, value in attributes.items():
            if not value or (tag, name) == ("img", "alt"):  # the layout shows that, or reports it
                continue
            label = content if (tag, name) == ("a", "href") else f"<{tag} {name}>"
            if _URL_ATTRIBUTES.fullmatch(name):
                links.append(Link(label, value))
                continue
            links += (Link(label, target) for target in _CSS_URL.findall(value))
            if name not in _HARMLESS or not _HARMLESS[name].fullmatch(value.strip()):
                hidden.append(f"{label} {value}")
    # Only the source shows what the parser has discarded.
    return Inspection(text, links, hidden if complete else [*hidden, source])


def _altered(out: Writer, cleaned: str) -> list[str]:
    """Text that sanitizing changes is not on the screen as it will be sent."""
    originals = [piece.text for piece in out.pieces]
    for piece in out.pieces:
        piece.text = clean(piece.text)
    if out.text() != cleaned:  # what it changes runs across pieces
        return originals
    return [original for original, piece in zip(originals, out.pieces, strict=True) if original != piece.text]
