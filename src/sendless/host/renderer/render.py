"""Converts HTML to the text that a person would see."""

import re
import sys
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from sendless.host.renderer.appearance import Appearance, appearance
from sendless.host.renderer.cascade import Cascade
from sendless.host.renderer.nodes import parse_html
from sendless.host.renderer.results import Rendered

MAX_QUOTE_DEPTH = 5
MAX_STYLES = 1000


class Gap(IntEnum):
    NONE = 0
    SPACE = 1
    CELL = 2
    LINE = 3
    PARAGRAPH = 4


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_METADATA_TAGS = _tags("style title")
_HIDDEN_TAGS = _tags(
    "script template iframe object noembed noframes datalist svg video audio canvas meter progress"
)
_GAPS = {
    **dict.fromkeys(_tags("td th"), Gap.CELL),
    **dict.fromkeys(
        _tags("div li tr dt dd table caption center address figure figcaption form option"), Gap.LINE
    ),
    **dict.fromkeys(_tags("section article aside header footer main nav details summary fieldset"), Gap.LINE),
    **dict.fromkeys(_tags("p h1 h2 h3 h4 h5 h6 blockquote pre hr ul ol dl"), Gap.PARAGRAPH),
}
_SPACES = re.compile(r"[ \t\r\n\f]+")
_WORD = re.compile(r"\w")
_CONDITIONAL_COMMENT = re.compile(r"\s*(?:\[if|<?!?\[endif|\?xml)")
_LINK_TARGET = re.compile(r"(?:https?://|mailto:|tel:)\S+", re.IGNORECASE)


class _Writer:
    """Writes a gap only when text follows it, so that empty layout elements add no white space."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.length = 0
        self.gap = Gap.NONE
        self.bullet = ""

    def separate(self, gap: Gap) -> None:
        self.gap = max(self.gap, gap)

    def break_line(self) -> None:
        self.gap = Gap.PARAGRAPH if self.gap >= Gap.LINE else Gap.LINE

    def write(self, text: str, quote_depth: int) -> None:
        margin = "> " * min(quote_depth, MAX_QUOTE_DEPTH)
        gap = ("", " ", "\t", f"\n{margin}", f"\n\n{margin}")[self.gap] if self.pieces else margin
        self.pieces.append(gap + self.bullet + text.replace("\n", f"\n{margin}"))
        self.length += len(text.strip("\n"))
        self.gap, self.bullet = Gap.NONE, ""

    def write_collapsed(self, text: str, quote_depth: int) -> None:
        """Write text whose runs of white space count as one space."""
        text = _SPACES.sub(" ", text)
        if words := text.strip():
            self.separate(Gap.SPACE if text[0].isspace() else Gap.NONE)
            self.write(words.replace("\xa0", " "), quote_depth)
        if text[-1:].isspace():
            self.separate(Gap.SPACE)


class _Visit(NamedTuple):
    node: LexborNode
    style: Appearance
    quote_depth: int


class _Leave(NamedTuple):
    visit: _Visit
    first_piece: int


class _Renderer:
    def __init__(self, document: LexborHTMLParser, keep_links: bool) -> None:
        self.cascade = Cascade(document)
        self.keep_links = keep_links
        self.out = _Writer()
        self.hidden_dropped = False
        self.list_numbers: dict[int, int] = {}  # the last number used in each ordered list
        # By the identity of a parent's style and of the declarations, which each entry therefore keeps alive.
        self.styles: dict[tuple[int, ...], tuple[Appearance, object]] = {}

    def walk(self, root: LexborNode, limit: int) -> None:
        # No recursion, since the sender controls the depth of the tree.
        stack: list[_Visit | _Leave] = [_Visit(root, Appearance(), 0)]
        while stack and self.out.length < limit:
            step = stack.pop()
            if isinstance(step, _Leave):
                self.leave(step)
            elif step.node.is_text_node:
                self.text(step.node.text_content or "", step)
            elif step.node.is_comment_node:
                self.comment(step.node)
            elif step.node.is_element_node and step.node.tag not in _METADATA_TAGS:
                inner = self.enter(step)
                stack.append(_Leave(inner, len(self.out.pieces)))
                children = list(step.node.iter(include_text=True))
                stack += (_Visit(child, inner.style, inner.quote_depth) for child in reversed(children))

    def text(self, text: str, visit: _Visit) -> None:
        if not visit.style.legible:
            self.hidden_dropped |= bool(_WORD.search(text))
            if text.isspace() and not visit.style.hidden_subtree:
                self.out.separate(Gap.SPACE)
        elif visit.style.keeps_spaces:
            self.out.write(text, visit.quote_depth)
        else:
            self.out.write_collapsed(text, visit.quote_depth)

    def comment(self, node: LexborNode) -> None:
        text = node.comment_content or ""
        self.hidden_dropped |= bool(_WORD.search(text)) and not _CONDITIONAL_COMMENT.match(text)

    def enter(self, visit: _Visit) -> _Visit:
        node, style, quote_depth = visit
        tag, attributes = node.tag or "", node.attributes
        if tag in _HIDDEN_TAGS or "hidden" in attributes or (tag == "dialog" and "open" not in attributes):
            self.hidden_dropped |= tag == "template"  # its content is not among its children
            return _Visit(node, replace(style, hidden_subtree=True), quote_depth)
        inherited = replace(style, keeps_spaces=True) if tag == "pre" else style
        style = self.style_of(node, inherited)
        if not style.hidden_subtree:
            self.out.separate(_GAPS.get(tag, Gap.NONE))
            if tag == "br":
                self.out.break_line()
            elif tag == "li":
                self.out.bullet = self.bullet(node)
            elif tag == "img" and not _WORD.search(alt := attributes.get("alt") or ""):
                # Alternative text is not visible, but some mail programs write emoji this way.
                self.text(alt, _Visit(node, style, quote_depth))
        return _Visit(node, style, quote_depth + (tag == "blockquote"))

    def style_of(self, node: LexborNode, parent: Appearance) -> Appearance:
        """Mail repeats a few styles many times, and working one out is most of the renderer's work."""
        declarations = self.cascade.declarations(node)
        if not declarations:
            return parent
        if (key := (id(parent), *map(id, declarations))) not in self.styles:
            if len(self.styles) > MAX_STYLES:
                self.styles.clear()
            style = appearance(declarations, parent)
            self.styles[key] = parent if style == parent else style, (parent, declarations)
        return self.styles[key][0]

    def bullet(self, item: LexborNode) -> str:
        parent = item.parent
        if parent is None or parent.tag != "ol":
            return "- "
        start = parent.attributes.get("start") or ""
        first = int(start) if re.fullmatch(r"[0-9]{1,9}", start) else 1
        number = self.list_numbers[parent.mem_id] = self.list_numbers.get(parent.mem_id, first - 1) + 1
        return f"{number}. "

    def leave(self, step: _Leave) -> None:
        node, style, quote_depth = step.visit
        if style.hidden_subtree:
            return
        if node.tag == "a" and self.keep_links:
            target = (node.attributes.get("href") or "").strip()
            label = "".join(self.out.pieces[step.first_piece :]).strip()
            is_visible = label or (style.legible and node.css_first("img"))
            redundant = label in (target, target.removeprefix("mailto:"))
            if is_visible and _LINK_TARGET.fullmatch(target) and not redundant:
                self.out.write_collapsed(f" ({target})", quote_depth)
        elif node.tag == "li":
            self.out.bullet = ""
        self.out.separate(_GAPS.get(node.tag or "", Gap.NONE))


def render(html: str, keep_links: bool, limit: int = sys.maxsize) -> Rendered:
    """The text is not yet sanitized. With `keep_links`, a link's target follows its label.

    It stops once it has `limit` characters.
    """
    document = parse_html(html)
    renderer = _Renderer(document, keep_links)
    if root := document.root:
        renderer.walk(root, limit)
        for sibling in root.parent.iter(include_text=True) if root.parent else ():
            if sibling.is_comment_node:
                renderer.comment(sibling)
    return Rendered("".join(renderer.out.pieces).strip("\n"), renderer.hidden_dropped)
