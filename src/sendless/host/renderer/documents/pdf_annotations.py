"""What lies on top of a PDF page: links, form fields, stamps and drawn boxes."""

import re
from ctypes import c_int, create_string_buffer
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from sendless.host.renderer.documents.pdf_page import Box, Handle

MAX_ANNOTATIONS = 2000
MAX_LINKS = 200
MAX_LINK_BYTES = 4096

_LINK_TARGET = re.compile(r"(?:https?://|mailto:|tel:)\S+", re.IGNORECASE)
_NOT_DRAWN = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


class Field(NamedTuple):
    box: Box
    tick: str  # "" for a field that holds text


class Link(NamedTuple):
    box: Box
    target: str


def list_links(page: pdfium.PdfPage) -> list[Link]:
    links: list[Link] = []
    position, link, rect = c_int(), raw.FPDF_LINK(), raw.FS_RECTF()
    while len(links) < MAX_LINKS and raw.FPDFLink_Enumerate(page, position, link):
        buffer = create_string_buffer(MAX_LINK_BYTES)
        raw.FPDFAction_GetURIPath(page.pdf, raw.FPDFLink_GetAction(link), buffer, len(buffer))
        target = buffer.value.decode(errors="replace")
        if _LINK_TARGET.fullmatch(target) and raw.FPDFLink_GetAnnotRect(link, rect):
            links.append(Link(_box(rect), target))
    return links


def flatten(page: pdfium.PdfPage, index: int) -> tuple[pdfium.PdfPage, list[Field]]:
    """Makes the annotations part of the page, to be judged like the rest. The page is then loaded anew."""
    document, fields, any_drawn = page.pdf, [], False
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        field = _field(document, annotation) if subtype == raw.FPDF_ANNOT_WIDGET else None
        unseen = number >= MAX_ANNOTATIONS or raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN
        # A tick is drawn as a shape, or as a digit in a symbol font, so it is written out instead.
        if unseen or subtype in _NOT_DRAWN or (field and field.tick):
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        else:
            any_drawn = True
        if field and not unseen:
            fields.append(field)
        raw.FPDFPage_CloseAnnot(annotation)
    if not any_drawn:
        return page, fields
    page.render(1 / max(page.get_size())).close()  # makes the appearances that the file leaves to a viewer
    box = page.get_bbox()  # flattening overlooks a size that the page inherits
    page.set_mediabox(*box)
    page.set_cropbox(*box)
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()
    return document[index], fields


def _field(document: pdfium.PdfDocument, annotation: Handle) -> Field:
    rect, tick = raw.FS_RECTF(), ""
    raw.FPDFAnnot_GetRect(annotation, rect)
    if document.formenv and raw.FPDFAnnot_GetFormFieldType(document.formenv, annotation) in _TICKED:
        tick = "[x]" if raw.FPDFAnnot_IsChecked(document.formenv, annotation) else "[ ]"
    return Field(_box(rect), tick)


def _box(rect: raw.FS_RECTF) -> Box:
    (left, right), (bottom, top) = sorted((rect.left, rect.right)), sorted((rect.bottom, rect.top))
    return left, bottom, right, top
