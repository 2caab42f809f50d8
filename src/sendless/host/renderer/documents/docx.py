"""Converts the visible part of a Word document to plain HTML, so that it reads as mail does."""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

from sendless.host.renderer.documents.docx_numbering import Numbering
from sendless.host.renderer.documents.docx_styles import Properties, Styles, merged, value_of
from sendless.host.renderer.documents.office_colours import PAPER, Backdrop, from_hex
from sendless.host.renderer.documents.office_zip import OfficeZip, Relation, attribute, switch
from sendless.host.renderer.documents.result import Document
from sendless.host.renderer.html.render import render

MAX_TABLE_COLUMNS = 63  # Word's own limit

_TAB = '<span style="white-space:pre">\t</span>'
_CHARACTERS = {"tab": _TAB, "ptab": _TAB, "br": "<br>", "cr": "<br>", "noBreakHyphen": "-"}
_TICKS = {"F0FE": "☑", "F0FD": "☒", "F0A8": "☐", "F06F": "☐", "F0FC": "✓", "F0FB": "✗"}  # in Wingdings
_CHANGES = {"del": "deleted", "moveFrom": "deleted", "ins": "inserted", "moveTo": "inserted"}
_NOTES = {"footnoteReference": "footnote", "endnoteReference": "endnote", "commentReference": "comment"}
_POSITIONS = {"superscript": "sup", "subscript": "sub"}
_HYPERLINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
_WORD = re.compile(r"\w")


class _Context(NamedTuple):
    relations: dict[str, Relation]
    run: Properties  # what a run inherits
    backdrop: Backdrop
    in_cell: bool = False
    link: str = ""
    change: str = ""


class _Piece(NamedTuple):
    html: str
    before: str = ""
    after: str = ""


def read_docx(package: OfficeZip, keep_links: bool, limit: int) -> Document:
    converter = _Converter(package, limit)
    rendered = render("".join(converter.document()), keep_links, limit + 1)
    return Document("word", rendered.text, converter.hidden_dropped, converter.room < 0)


def _children(element: Element, *tags: str) -> Iterator[Element]:
    """The nearest descendants with these tags, through wrappers such as content controls."""
    # Each alternative holds the same content, for another version of Word.
    for child in element[:1] if element.tag == "AlternateContent" else element:
        if child.tag in tags:
            yield child
        elif not child.tag.endswith("Pr"):
            yield from _children(child, *tags)


def _pages(body: Element) -> Iterator[Element]:
    """The body's blocks, split where Word last saw a page end."""
    page = Element("page")
    for block in _children(body, "p", "tbl", "altChunk"):
        if block.find(".//lastRenderedPageBreak") is not None:
            yield page
            page = Element("page")
        page.append(block)
        if block.find(".//br[@type='page']") is not None:
            yield page
            page = Element("page")
    yield page


class _Converter:
    def __init__(self, package: OfficeZip, limit: int) -> None:
        self.package, self.room = package, limit
        self.styles = Styles(package)
        self.numbering = Numbering(self.part("numbering"))
        self.hidden_dropped = False
        self.notes: dict[str, dict[str | None, int]] = {kind: {} for kind in _NOTES.values()}
        self.fields: list[str] = []  # the instruction of each field that has begun and not ended

    def part(self, kind: str) -> Element:
        return self.package.tree(self.package.related(self.package.main, kind))

    def context(self, part: str, backdrop: Backdrop) -> _Context:
        return _Context(self.package.relations(part), self.styles.base_run, backdrop)

    def document(self) -> Iterator[str]:
        root, settings = self.package.tree(self.package.main), self.part("settings")
        colour = from_hex(attribute(root, "background", "color"))
        paper = frozenset([colour]) if colour and switch(settings.find("displayBackgroundShape")) else PAPER
        body = self.context(self.package.main, paper)
        margins = {each: self.package.tree(each.target) for each in self.margins(root, settings, body)}
        paper = paper.union(*map(self.styles.floating, margins.values()))
        yield from self.margin_texts("header", margins, paper)
        for page in _pages(root):
            yield self.blocks(page, body._replace(backdrop=paper | self.styles.floating(page)))
        for kind, numbers in self.notes.items():
            part = self.package.related(self.package.main, f"{kind}s") if numbers else ""
            context = self.context(part, paper)._replace(in_cell=True)
            notes = {each.get("id"): each for each in self.package.tree(part)}
            for name, number in list(numbers.items()):
                if name in notes:
                    yield f"<div>[{kind} {number}] {self.blocks(notes[name], context)}</div>"
        yield from self.margin_texts("footer", margins, paper)

    def margins(self, root: Element, settings: Element, body: _Context) -> dict[Relation, None]:
        """The headers and footers that some page shows."""
        has_first = any(map(switch, root.iterfind(".//sectPr/titlePg")))
        shown = {"default": True, "first": has_first, "even": switch(settings.find("evenAndOddHeaders"))}
        return dict.fromkeys(
            body.relations[each.attrib["id"]]
            for each in root.iterfind(".//sectPr/*[@id]")
            if each.attrib["id"] in body.relations
            and each.tag in ("headerReference", "footerReference")
            and shown.get(each.get("type", "default"))
        )

    def margin_texts(self, kind: str, margins: dict[Relation, Element], paper: Backdrop) -> Iterator[str]:
        texts = (
            self.blocks(root, self.context(part.target, paper)._replace(in_cell=True))
            for part, root in margins.items()
            if part.kind == kind
        )
        return (f"<p>[{kind}] {text}</p>" for text in dict.fromkeys(texts) if text.replace(_TAB, "").strip())

    def blocks(self, parent: Element, context: _Context) -> str:
        out = []
        for block in _children(parent, "p", "tbl", "altChunk"):
            if self.room < 0:
                break
            if block.tag == "altChunk":
                out.append("<p>[an embedded document, not shown]</p>")
            else:
                out.append(self.paragraph(block, context) if block.tag == "p" else self.table(block, context))
        return " ".join(out)

    def table(self, table: Element, context: _Context) -> str:
        style = attribute(table, "tblPr/tblStyle")
        backdrop = self.styles.shading(table.find("tblPr/shd")) or context.backdrop
        backdrop |= self.styles.table_shadings(style)
        context = context._replace(
            run=context.run | self.styles.properties("table", style, "rPr"), in_cell=True
        )
        out = []
        for row in _children(table, "tr"):
            out.append("<tr>" + _empty_cells(int(attribute(row, "trPr/gridBefore") or 0)))
            for cell in _children(row, "tc"):
                fill = self.styles.shading(cell.find("tcPr/shd")) or backdrop | self.styles.floating(cell)
                out.append(f"<td>{self.blocks(cell, context._replace(backdrop=fill))}</td>")
                out.append(_empty_cells(int(attribute(cell, "tcPr/gridSpan") or 1) - 1))
            if self.room < 0:
                break
        return f"<table border=1>{''.join(out)}</table>"

    def paragraph(self, paragraph: Element, context: _Context) -> str:
        style = attribute(paragraph, "pPr/pStyle")
        inherited = self.styles.properties("paragraph", style, "pPr")
        own = merged([paragraph.find("pPr")])
        context = context._replace(
            run=context.run | self.styles.properties("paragraph", style, "rPr"),
            backdrop=self.styles.shading((inherited | own).get("shd")) or context.backdrop,
        )
        label = self.label(merged([inherited.get("numPr"), own.get("numPr")]), own.get("rPr"), context)
        # Word splits a phrase into many runs, and each would get its own marks.
        groups = groupby(self.inline(paragraph, context), lambda piece: piece[1:])
        html = "".join(
            before + "".join(each.html for each in group) + after for (before, after), group in groups
        )
        if context.in_cell or not html:
            return html and label + html
        return f"<div>{label}{html}</div>" if label else f"<p>{html}</p>"

    def label(self, numbering: Properties, mark: Element | None, context: _Context) -> str:
        run = context.run | merged([mark])
        if "numId" not in numbering or "del" in run or switch(run.get("vanish")):
            return ""
        text, own = self.numbering.next_label(
            value_of(numbering, "numId"), int(value_of(numbering, "ilvl") or 0)
        )
        if self.styles.is_visible(run | merged([own]), context.backdrop):
            return f"{escape(text)} "
        self.hidden_dropped |= bool(_WORD.search(text))
        return ""

    def inline(self, parent: Element, context: _Context) -> Iterator[_Piece]:
        for child in _children(parent, "r", "hyperlink", "fldSimple", *_CHANGES):
            if child.tag == "r":
                yield from self.run(child, context)
            elif child.tag in _CHANGES:
                yield from self.inline(child, context._replace(change=_CHANGES[child.tag]))
            else:
                relation = context.relations.get(child.get("id", ""))
                link = relation.target if relation else _link_in(child.get("instr", ""))
                yield from self.inline(child, context._replace(link=link or context.link))

    def run(self, run: Element, context: _Context) -> Iterator[_Piece]:
        own = merged([run.find("rPr")])
        properties = context.run | self.styles.properties("character", value_of(own, "rStyle"), "rPr") | own
        visible = self.styles.is_visible(properties, context.backdrop)
        for child in run:
            if child.tag in ("drawing", "pict", "object", "AlternateContent"):
                if switch(properties.get("vanish")) or attribute(child, ".//docPr", "hidden") in (
                    "1",
                    "true",
                ):
                    self.hidden_dropped |= any(_WORD.search(each.text or "") for each in child.iter("t"))
                else:
                    yield _Piece(self.drawing(child, context))
            elif child.tag == "instrText" and self.fields:
                self.fields[-1] += child.text or ""
            elif child.tag == "fldChar" and child.find("ffData/checkBox") is None:
                self.field_mark(child)
            elif not visible:
                self.hidden_dropped |= child.tag in ("t", "delText") and bool(_WORD.search(child.text or ""))
                yield from [_Piece(" ")] if (child.text or "").isspace() else []
            elif child.tag in _NOTES:
                numbers = self.notes[kind := _NOTES[child.tag]]
                yield _Piece(f"[{kind} {numbers.setdefault(child.get('id'), len(numbers) + 1)}]")
            elif html := self.characters(child):
                yield _Piece(html, *self.marks(properties, context))

    def field_mark(self, mark: Element) -> None:
        if mark.get("fldCharType") == "begin":
            self.fields.append("")
        elif mark.get("fldCharType") == "end" and self.fields:
            self.fields.pop()

    def characters(self, element: Element) -> str:
        if element.tag in ("t", "delText"):
            self.room -= len((element.text or "").strip())
            return escape(element.text or "")
        if (box := element.find("ffData/checkBox")) is not None:
            self.field_mark(element)
            state = merged([box])
            return "☒" if switch(state.get("checked", state.get("default"))) else "☐"
        if element.tag == "sym":
            return _TICKS.get(element.get("char", "").upper(), "")
        return _CHARACTERS.get(element.tag, "")

    def marks(self, run: Properties, context: _Context) -> tuple[str, str]:
        tags = ["s"] if switch(run.get("strike")) or switch(run.get("dstrike")) else []
        tags += filter(None, [_POSITIONS.get(value_of(run, "vertAlign"))])
        before, after = "".join(f"<{tag}>" for tag in tags), "".join(f"</{tag}>" for tag in reversed(tags))
        if link := context.link or _link_in(self.fields[-1] if self.fields else ""):
            before, after = f'<a href="{escape(link)}">{before}', f"{after}</a>"
        return (f"[{context.change}: {before}", f"{after}]") if context.change else (before, after)

    def drawing(self, element: Element, context: _Context) -> str:
        out: list[str] = []
        below = context.backdrop
        for shape in _children(element, "wsp", "shape", "rect", "roundrect", "oval", "pic"):
            fill = self.styles.fill(shape)
            inner = context._replace(run=self.styles.base_run, backdrop=fill or below)
            below |= fill
            out += (self.blocks(box, inner) for box in _children(shape, "txbxContent"))
            if shape.tag == "pic" or shape.find("imagedata") is not None:
                out.append("[picture]")
        return f" {' '.join(out)} " if out else ""


def _empty_cells(count: int) -> str:
    return "<td></td>" * min(count, MAX_TABLE_COLUMNS)


def _link_in(instruction: str) -> str:
    return match[1] if (match := _HYPERLINK_FIELD.match(instruction)) else ""
