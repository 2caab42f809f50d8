"""Finds the CSS declarations that apply to each element, on a desktop screen with a light theme."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from sendless.host.renderer.html.defaults import default_styles
from sendless.host.renderer.html.nodes import Attributes

Token = Any  # tinycss2 has no type annotations

SCREEN_WIDTH = 1000

_WIDTH = re.compile(r"\((?:(min|max)-(?:device-)?width:|width([<>])=?)(\d{1,6}(?:\.\d+)?)(px|r?em|)\)")
_OTHER_MEDIUM = re.compile(r"\A(?:only)?(?:print|speech)|\Anot(?:screen|all)\Z|\(prefers-color-scheme:dark\)")
_FEATURE = r"\(\s*(?:min|max)-(?:device-)?width\s*:\s*\d{1,6}(?:\.\d+)?(?:px|r?em)?\s*\)"
_PLAIN_QUERY = re.compile(rf"(?:(?:only\s+)?(?:screen|all)|{_FEATURE})(?:\s+and\s+{_FEATURE})*")
_PRECEDENCE = attrgetter("important", "inline", "specificity")
_PLAIN_SELECTORS = re.compile(r"[\w\s.#>*-]+")
_ATTRIBUTE_TEST = re.compile(r"""\[\w+(?:=["']?[\w -]+["']?)?\]""")
# CSS that opens no string, bracket, comment or escape that could run on past a semicolon.
_SELF_CONTAINED = re.compile(r"""(?:[\w\s:#%!.,-]|'[\w ,-]*'|"[\w ,-]*"|rgba?\([\d\s.,%]*\))*""")


class Support(IntEnum):
    """Which mail programs honour a declaration."""

    UNKNOWN = 0  # it depends on a selector, a query or an at-rule that Gmail may not know
    MOST = 1  # Gmail ignores a style sheet in the body, and a selector such as [class=wide]
    ALL = 2


class Declaration(NamedTuple):
    name: str
    value: list[Token]
    important: bool
    inline: bool = False
    specificity: tuple[int, int, int] = (0, 0, 0)
    support: Support = Support.ALL


class Cascade:
    def __init__(self, document: LexborHTMLParser) -> None:
        self._from_sheets: dict[int, list[Declaration]] = defaultdict(list)
        for sheet in document.css("style"):
            if (support := _media_support(sheet.attributes.get("media") or "all")) is None:
                continue
            if not sheet.parent or sheet.parent.tag != "head":
                support = min(support, Support.MOST)
            for selector, declarations in _rules(tinycss2.parse_stylesheet(sheet.text()), "", support):
                for node in _select(document, selector):
                    self._from_sheets[node.mem_id] += declarations

    def declarations(self, node: LexborNode, tag: str, attributes: Attributes) -> list[Declaration]:
        """In order of increasing precedence."""
        found = [each for style in default_styles(tag, attributes) for each in _parse_style(style, False)[:1]]
        found += self._from_sheets.get(node.mem_id, ())
        if style := attributes.get("style"):
            found += _parse_style(style, True)
        found.sort(key=_PRECEDENCE)
        return found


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


def _media_support(media: str) -> Support | None:
    """None if the queries do not match."""
    queries = [query.strip() for query in media.lower().split(",") if _may_match("".join(query.split()))]
    if not queries:
        return None
    return Support.ALL if any(map(_PLAIN_QUERY.fullmatch, queries)) else Support.UNKNOWN


def _may_match(query: str) -> bool:
    """A query matches unless it clearly names another medium, so an odd one cannot mask a hiding rule."""
    if query.startswith("not") and "(" in query:
        return True
    for bound, sign, number, unit in _WIDTH.findall(query):
        width = float(number) * (16 if unit.endswith("em") else 1)
        is_upper = bound == "max" or sign == "<"
        if ")or(" not in query and (width < SCREEN_WIDTH if is_upper else width > SCREEN_WIDTH):
            return False
    return not _OTHER_MEDIUM.search(query)


def _rules(items: list[Token], parent: str, support: Support) -> Iterator[tuple[str, list[Declaration]]]:
    if parent and (declarations := _declarations(items, False, _specificity(parent), support)):
        yield parent, declarations
    for item in items:
        if item.type == "qualified-rule":
            contents = tinycss2.parse_blocks_contents(item.content)
            selectors = [
                tinycss2.serialize(token for token in tokens if token.type != "comment").strip()
                for tokens in split_at_commas(item.prelude)
            ]
            own = Support.UNKNOWN if parent else min(support, _selector_support(" ".join(selectors)))
            for selector in selectors:
                if parent:
                    nested = selector if "&" in selector else f"& {selector}"
                    selector = nested.replace("&", f":is({parent})")
                yield from _rules(contents, selector, own)
        elif item.type == "at-rule" and item.content and (inner := _at_rule_support(item)) is not None:
            inner = Support.UNKNOWN if parent else min(support, inner)
            yield from _rules(tinycss2.parse_blocks_contents(item.content), parent, inner)


def _selector_support(selectors: str) -> Support:
    if _PLAIN_SELECTORS.fullmatch(selectors):
        return Support.ALL
    return (
        Support.MOST if _PLAIN_SELECTORS.fullmatch(_ATTRIBUTE_TEST.sub("*", selectors)) else Support.UNKNOWN
    )


def _at_rule_support(at_rule: Token) -> Support | None:
    if at_rule.lower_at_keyword == "media":
        return _media_support(tinycss2.serialize(at_rule.prelude))
    return (
        Support.UNKNOWN if at_rule.lower_at_keyword in ("supports", "layer", "container", "scope") else None
    )


def _select(document: LexborHTMLParser, selector: str) -> list[LexborNode]:
    try:
        return document.css(selector)
    except SelectolaxError:  # a mail program, too, ignores a selector that it does not know
        return []


def _specificity(selector: str) -> tuple[int, int, int]:
    classes = sum(map(selector.count, ".[:"))
    return selector.count("#"), classes, len(re.findall(r"(?:\A|[\s>+~])[a-zA-Z]", selector))


def _declarations(
    items: list[Token], inline: bool, specificity: tuple[int, int, int], support: Support = Support.ALL
) -> list[Declaration]:
    return [
        Declaration(
            item.lower_name, without_whitespace(item.value), item.important, inline, specificity, support
        )
        for item in items
        if item.type == "declaration"
    ]


@cache
def _parse_style(style: str, inline: bool) -> list[Declaration]:
    pieces = style.split(";")
    if len(pieces) > 1 and all(map(_SELF_CONTAINED.fullmatch, pieces)):  # styles share most of their pieces
        return [declaration for piece in pieces for declaration in _parse_style(piece, inline)]
    return _declarations(tinycss2.parse_blocks_contents(style), inline, (0, 0, 0))
