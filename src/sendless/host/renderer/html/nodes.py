"""Lists the nodes of an HTML document, so that the review can inspect it without parsing it."""

import re
from collections import Counter
from collections.abc import Sequence
from html import unescape

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

Attributes = dict[str, str | None]
# A tag name, "-text" or "-comment"; the attributes; and the text, which for <a> is its label.
Node = tuple[str, Attributes, str]

_INTEGER = re.compile(r"\s*([+-]?[0-9]{1,9})")
_END_TAG_OR_DOCTYPE = re.compile(r"</[\w:]+\s*>|<!doctype[^<>]*>")
_TOKEN = re.compile(r"""\w+|[^\w\s<>/="'!-]""")  # all but HTML's own punctuation


def parse_html(source: str) -> LexborHTMLParser:
    return LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)


def integer(attributes: Attributes, name: str, default: int) -> int:
    """As in a browser, whatever follows the digits is ignored."""
    found = _INTEGER.match(attributes.get(name) or "") if name in attributes else None
    return int(found[1]) if found else default


def list_nodes(source: str) -> tuple[Sequence[Node], bool]:
    """Returns the nodes in document order, and whether they account for all of the source.

    An HTML5 parser discards a repeated attribute or a misplaced tag, but it would still be in the sent mail.
    """
    root = parse_html(source).root
    nodes: list[Node] = []
    for node in root.parent.traverse(include_text=True) if root and root.parent else ():
        if node.is_element_node:
            nodes.append((node.tag or "", node.attributes, node.text() if node.tag == "a" else ""))
        elif text := node.text_content or node.comment_content:
            nodes.append((node.tag or "", {}, text))
    kept = [text if tag in ("-text", "-comment") else tag for tag, _, text in nodes]
    kept += (f"{name} {value or ''}" for _, attributes, _ in nodes for name, value in attributes.items())
    return nodes, _tokens(source) <= _tokens("\n".join(kept))


def _tokens(text: str) -> Counter[str]:
    # Unescaping twice gives the same result for the source and for text that the parser has unescaped once.
    return Counter(_TOKEN.findall(_END_TAG_OR_DOCTYPE.sub(" ", unescape(unescape(text)).lower())))
