"""Visits the nodes of a document in order, with the style of each element."""

from typing import NamedTuple, Protocol

from selectolax.lexbor import LexborNode

from sendless.host.renderer.html.appearance import HIDDEN, Appearance, appearance
from sendless.host.renderer.html.boxes import BY_TAG, INLINE, Box, box
from sendless.host.renderer.html.cascade import Cascade, Declaration
from sendless.host.renderer.html.nodes import Attributes, parse_html
from sendless.host.renderer.html.style import Style

MAX_STYLES = 1000

_NEVER_SHOWN = {
    *("style", "title", "script", "template", "iframe", "object", "noembed", "noframes", "datalist"),
    *("svg", "video", "audio", "canvas", "meter", "progress"),
}


class Element(NamedTuple):
    node: LexborNode
    tag: str
    attributes: Attributes
    declarations: list[Declaration]
    style: Appearance
    box: Box


class Visitor(Protocol):
    def is_done(self) -> bool: ...
    def enter(self, element: Element, parent: Element) -> None: ...
    def leave(self, element: Element) -> None: ...
    def text(self, text: str, parent: Element) -> None: ...
    def comment(self, text: str) -> None: ...


class Styles:
    """Mail repeats a few styles many times, and working one out is most of the renderer's work."""

    def __init__(self) -> None:
        # By the identity of a parent's style and of the declarations, which each entry therefore keeps alive.
        self._known: dict[tuple[object, ...], tuple[Appearance, Box, object]] = {}

    def of(self, tag: str, declarations: list[Declaration], parent: Appearance) -> tuple[Appearance, Box]:
        if not declarations:
            return parent, BY_TAG.get(tag, INLINE)
        if (key := (tag, id(parent), *map(id, declarations))) not in self._known:
            if len(self._known) > MAX_STYLES:
                self._known.clear()
            style = Style(declarations, parent.font_size, parent.variables)
            own = appearance(style, parent)
            self._known[key] = (
                parent if own == parent else own,
                box(tag, style, own.font_size),
                (parent, declarations),
            )
        return self._known[key][:2]


class Document:
    def __init__(self, html: str) -> None:
        self._tree = parse_html(html)
        self._cascade, self._styles = Cascade(self._tree), Styles()

    def walk(self, visitor: Visitor) -> None:
        """Once the visitor is done, it only leaves the elements that it has entered."""
        if not (root := self._tree.root and self._tree.root.parent):
            return
        # No recursion, since the sender controls the depth of the tree.
        stack = [(Element(root, "", {}, [], Appearance(), INLINE), root.iter(include_text=True))]
        while stack:
            parent, children = stack[-1]
            if visitor.is_done() or (node := next(children, None)) is None:
                stack.pop()
                if stack:
                    visitor.leave(parent)
            elif node.is_text_node:
                visitor.text(node.text_content or "", parent)
            elif node.is_element_node:
                visitor.enter(element := self.element(node, parent), parent)
                stack.append((element, node.iter(include_text=True)))
            elif node.is_comment_node:
                visitor.comment(node.comment_content or "")

    def element(self, node: LexborNode, parent: Element) -> Element:
        tag, attributes = node.tag or "", node.attributes
        if (
            parent.style.hidden_subtree
            or tag in _NEVER_SHOWN
            or (tag == "dialog" and "open" not in attributes)
        ):
            return Element(node, tag, attributes, [], HIDDEN, INLINE)
        declarations = self._cascade.declarations(node, tag, attributes)
        return Element(node, tag, attributes, declarations, *self._styles.of(tag, declarations, parent.style))
