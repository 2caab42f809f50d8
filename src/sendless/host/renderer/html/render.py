"""Converts HTML to the text that a person would see."""

import sys

from sendless.host.renderer.html.boxes import Gap
from sendless.host.renderer.html.links import link_note
from sendless.host.renderer.html.lists import Numbering, marker
from sendless.host.renderer.html.pictures import IMAGE, Pictures
from sendless.host.renderer.html.tables import Table
from sendless.host.renderer.html.unseen import Kind, Unseen, is_worth_a_warning
from sendless.host.renderer.html.walk import Document, Element
from sendless.host.renderer.html.writer import Writer
from sendless.host.renderer.results import Rendered

MAX_QUOTE_DEPTH = 5
MAX_LIST_DEPTH = 8
MAX_LABEL_PIECES = 100  # links can nest, and each is compared with its label


class Layout:
    """The visible text of a document in `out`, and all the text that was left out in `unseen`."""

    def __init__(self, html: str, keep_links: bool, limit: int = sys.maxsize) -> None:
        self.out = Writer()
        self.unseen: list[Unseen] = []
        self._document, self._keep_links, self._limit = Document(html), keep_links, limit
        self._open: list[tuple[Gap, int, int]] = []  # each element's gap, first piece and earlier pictures
        self._tables: list[Table] = []
        self._lists: list[Numbering] = []
        self._quote_depth = 0
        self._pictures, self._picture_count = Pictures(), 0
        self._has_text = self._has_backdrop = False
        self._document.walk(self)
        if not self.out.pieces and (self._picture_count or self._has_backdrop):
            self.out.write(IMAGE)

    def is_done(self) -> bool:
        return self.out.length >= self._limit

    def text(self, text: str, parent: Element) -> None:
        style = parent.style
        if text.isspace() and not (style.keeps_spaces and style.legible):
            self.out.separate(Gap.NONE if style.hidden_subtree else Gap.SPACE)
        elif not style.legible:
            self.unseen.append(Unseen(self._kind_of_text(parent), text))
        else:
            self._has_text = self._has_text or any(map(str.isalnum, text))
            if style.keeps_spaces:
                self.out.write_lines(text, style.struck, self._limit)
            else:
                self.out.write_collapsed(text, style.struck)

    def _kind_of_text(self, parent: Element) -> Kind:
        if parent.tag == "script":
            return Kind.METADATA if "json" in (parent.attributes.get("type") or "").lower() else Kind.TEXT
        if parent.tag in ("style", "title", "desc"):
            return Kind.METADATA
        return Kind.TEXT if self._has_text else Kind.LEADING_TEXT

    def comment(self, text: str) -> None:
        self.unseen.append(Unseen(Kind.COMMENT, text))

    def enter(self, element: Element, parent: Element) -> None:
        tag, (gap, role, *_) = element.tag, element.box
        if tag == "template":  # its content is not among its children
            self.unseen.append(Unseen(Kind.TEXT, element.node.html or ""))
        if not element.style.hidden_subtree:
            if parent.box.between_children and gap < Gap.PARAGRAPH and role != "item":
                gap = parent.box.between_children
            elif role == "list" and self._lists:
                gap = min(gap, Gap.LINE)
            self.out.separate(gap)
            self._open.append((gap, len(self.out.pieces), self._picture_count))
            self._has_backdrop |= element.style.backdrop.is_picture
            if role:
                self._enter_role(element, role)
            if tag == "br":
                self.out.break_line()
            elif tag == "blockquote":
                self._quote_depth += 1
                self._set_margin()
        if tag == "img":
            self._picture(element)

    def _enter_role(self, element: Element, role: str) -> None:
        if role == "list":
            self._lists.append(Numbering(self._document, element))
            self._set_margin()
        elif role == "item":
            self.out.marker = (
                self._lists[-1].marker(element) if self._lists else marker(element.style.list_style, 1)
            )
        elif role == "table":
            self._tables.append(Table(element, self.out.pieces))
        elif self._tables and role == "heading":
            self._tables[-1].has_heading = True
        elif self._tables:
            self._tables[-1].enter(element)

    def _picture(self, element: Element) -> None:
        picture = self._pictures.describe(element)
        self._picture_count += picture.is_noticeable
        if picture.unseen:
            self.unseen.append(Unseen(Kind.CAPTION if picture.is_noticeable else Kind.ALT, picture.unseen))
        if picture.text:
            gap = Gap.NONE if picture.text == picture.alt else Gap.EDGE
            self.out.separate(gap)
            self.out.write(picture.text, element.style.struck)
            self.out.separate(gap)

    def leave(self, element: Element) -> None:
        if element.style.hidden_subtree:
            return
        gap, start, picture_count = self._open.pop()
        if element.tag == "a":
            self._link(element.attributes.get("href") or "", start, self._picture_count > picture_count)
        elif element.tag == "blockquote":
            self._quote_depth -= 1
            self._set_margin()
        if element.box.script:
            self.out.mark_script(start, element.box.script)
        if element.box.role:
            self._leave_role(element, start)
        self.out.separate(gap)

    def _leave_role(self, element: Element, start: int) -> None:
        role = element.box.role
        if role == "cell" and self._tables:
            self._tables[-1].leave_cell(element)
        elif role == "item":
            self.out.marker = ""
        elif role == "list":
            self._lists.pop()
            self._set_margin()
        elif role == "table":
            self._tables.pop().close()
            if self._tables and len(self.out.pieces) > start:
                self._tables[-1].is_layout = True

    def _link(self, href: str, start: int, has_picture: bool) -> None:
        pieces = self.out.pieces[start : start + MAX_LABEL_PIECES]
        label = "".join(" " * bool(piece.gap) + piece.text for piece in pieces).strip()
        if (label or has_picture) and (note := link_note(href, label, self._keep_links)):
            if not label:  # a picture that is all of a link is no decoration
                self.out.separate(Gap.EDGE)
                self.out.write(IMAGE)
            self.out.annotate(note)
            self.out.separate(Gap.EDGE)

    def _set_margin(self) -> None:
        indent = min(len(self._lists), MAX_LIST_DEPTH) - 1
        self.out.margin = "> " * min(self._quote_depth, MAX_QUOTE_DEPTH) + "  " * indent


def render(html: str, keep_links: bool, limit: int = sys.maxsize) -> Rendered:
    """The text is not yet sanitized. With `keep_links`, a link's target follows its label.

    It stops once it has `limit` characters.
    """
    layout = Layout(html, keep_links, limit)
    visible = (piece.text for piece in layout.out.pieces)
    return Rendered(layout.out.text(), is_worth_a_warning(layout.unseen, visible))
