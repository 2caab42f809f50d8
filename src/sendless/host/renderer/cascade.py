"""Finds the CSS declarations that apply to each element, on a desktop screen with a light theme."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

Token = Any  # tinycss2 has no type annotations

SCREEN_WIDTH = 1000

_WIDTH = re.compile(r"\((min|max)-(?:device-)?width:(\d{1,6}(?:\.\d+)?)(px|r?em)\)")
_OTHER_MEDIUM = re.compile(r"\A(?:only)?(?:print|speech)|\Anot(?:screen|all)\Z|\(prefers-color-scheme:dark\)")
# CSS that opens no string, bracket, comment or escape that could run on past a semicolon.
_SELF_CONTAINED = re.compile(r"""(?:[\w\s:#%!.,-]|'[\w ,-]*'|"[\w ,-]*"|rgba?\([\d\s.,%]*\))*""")
_HEX_WITHOUT_HASH = re.compile(r"[0-9a-f]{6}", re.IGNORECASE)


class Declaration(NamedTuple):
    name: str
    value: list[Token]
    important: bool
    inline: bool = False
    specificity: tuple[int, int, int] = (0, 0, 0)


class Cascade:
    def __init__(self, document: LexborHTMLParser) -> None:
        self._from_sheets: dict[int, list[Declaration]] = defaultdict(list)
        for sheet in document.css("style"):
            if _may_apply(sheet.attributes.get("media") or ""):
                for selector, declarations in _rules(tinycss2.parse_stylesheet(sheet.text()), parent=""):
                    for node in _select(document, selector):
                        self._from_sheets[node.mem_id] += declarations

    def declarations(self, node: LexborNode) -> list[Declaration]:
        """In order of increasing precedence."""
        attributes = node.attributes
        found = [
            *_from_attributes(node.tag, attributes),
            *self._from_sheets.get(node.mem_id, ()),
            *_parse_style(attributes.get("style") or "", inline=True),
        ]
        return sorted(found, key=lambda each: (each.important, each.inline, each.specificity))


def without_whitespace(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.type not in ("whitespace", "comment")]


def split_at_commas(tokens: list[Token]) -> list[list[Token]]:
    groups: list[list[Token]] = [[]]
    for token in tokens:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    return groups


def _may_apply(media: str) -> bool:
    """A query matches unless it clearly names another medium, so an odd one cannot mask a hiding rule."""

    def matches(query: str) -> bool:
        if query.startswith("not") and "(" in query:
            return True
        for bound, number, unit in _WIDTH.findall(query):
            width = float(number) * (1 if unit == "px" else 16)
            if ")or(" not in query and (width < SCREEN_WIDTH if bound == "max" else width > SCREEN_WIDTH):
                return False
        return not _OTHER_MEDIUM.search(query)

    return any(matches(query) for query in "".join(media.lower().split()).split(","))


def _rules(items: list[Token], parent: str) -> Iterator[tuple[str, list[Declaration]]]:
    if parent and (declarations := _declarations(items, inline=False, specificity=_specificity(parent))):
        yield parent, declarations
    for item in items:
        if item.type == "qualified-rule":
            contents = tinycss2.parse_blocks_contents(item.content)
            for tokens in split_at_commas(item.prelude):
                selector = tinycss2.serialize(token for token in tokens if token.type != "comment").strip()
                if parent:
                    nested = selector if "&" in selector else f"& {selector}"
                    selector = nested.replace("&", f":is({parent})")
                yield from _rules(contents, selector)
        elif item.type == "at-rule" and item.content and _at_rule_applies(item):
            yield from _rules(tinycss2.parse_blocks_contents(item.content), parent)


def _at_rule_applies(at_rule: Token) -> bool:
    if at_rule.lower_at_keyword == "media":
        return _may_apply(tinycss2.serialize(at_rule.prelude))
    return at_rule.lower_at_keyword in ("supports", "layer", "container", "scope")


def _select(document: LexborHTMLParser, selector: str) -> list[LexborNode]:
    try:
        return document.css(selector)
    except SelectolaxError:  # a mail program, too, ignores a selector that it does not know
        return []


def _specificity(selector: str) -> tuple[int, int, int]:
    classes = sum(map(selector.count, ".[:"))
    return selector.count("#"), classes, len(re.findall(r"(?:\A|[\s>+~])[a-zA-Z]", selector))


def _declarations(items: list[Token], inline: bool, specificity: tuple[int, int, int]) -> list[Declaration]:
    return [
        Declaration(item.lower_name, without_whitespace(item.value), item.important, inline, specificity)
        for item in items
        if item.type == "declaration"
    ]


@cache
def _parse_style(style: str, inline: bool) -> list[Declaration]:
    pieces = style.split(";")
    if len(pieces) > 1 and all(map(_SELF_CONTAINED.fullmatch, pieces)):  # styles share most of their pieces
        return [declaration for piece in pieces for declaration in _parse_style(piece, inline)]
    return _declarations(tinycss2.parse_blocks_contents(style), inline, (0, 0, 0))


def _from_attributes(tag: str | None, attributes: dict[str, str | None]) -> list[Declaration]:
    """Colours from presentational attributes such as `bgcolor`, and the default colour of a link."""
    names = {"bgcolor": "background-color"} if tag in ("body", "table", "tbody", "tr", "td", "th") else {}
    names |= {"font": {"color": "color"}, "body": {"text": "color"}}.get(tag or "", {})
    found = list(_parse_style("color:#00e", inline=False)) if tag == "a" and "href" in attributes else []
    for attribute, name in names.items():
        if colour := (attributes.get(attribute) or "").strip():
            colour = f"#{colour}" if _HEX_WITHOUT_HASH.fullmatch(colour) else colour
            tokens = without_whitespace(tinycss2.parse_component_value_list(colour))
            found.append(Declaration(name, tokens, important=False))
    return found
