"""Lists a PDF page's characters and objects. PDFium's C functions are much faster than their wrappers."""

import math
from collections.abc import Iterator
from ctypes import addressof, c_double, c_float, c_ulong
from dataclasses import dataclass
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

Handle = Any  # a pointer to one of PDFium's page objects
Box = tuple[float, float, float, float]  # left, bottom, right and top, in points

_MAX_STAND_IN_BYTES = 18  # eight UTF-16 units and a terminator
_LINE_END_HYPHEN = "\x02"  # PDFium's mark for a hyphen and the line break after it


@dataclass(eq=False)
class Run:
    """The characters of one text object, which share a font and a colour."""

    handle: Handle
    size: float
    baseline: float | None  # None unless the text is upright


class Character(NamedTuple):
    text: str
    box: Box | None = None  # None for white space
    run: Run | None = None


class Objects(NamedTuple):
    texts: list[Handle]
    has_drawings: bool
    picture_cover: float  # the share of the page that is under pictures


def remove_stand_ins(texts: list[Handle]) -> None:
    """/ActualText is extracted in place of what is drawn. A ligature or an emoji needs only a short one."""
    size = c_ulong()
    for text in texts:
        for index in range(raw.FPDFPageObj_CountMarks(text)):
            mark = raw.FPDFPageObj_GetMark(text, index)
            found = raw.FPDFPageObjMark_GetParamStringValue(mark, b"ActualText", None, 0, size)
            if found and size.value > _MAX_STAND_IN_BYTES:
                raw.FPDFPageObjMark_RemoveParam(text, mark, b"ActualText")


def list_characters(page: pdfium.PdfPage) -> list[Character]:
    text_page = page.get_textpage()
    handle = text_page.raw
    left, right, bottom, top = c_double(), c_double(), c_double(), c_double()
    characters = []
    runs: dict[int, Run] = {}
    for index in range(text_page.count_chars()):
        text = chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF))
        if text.isspace():
            characters.append(Character(text))
        elif owner := raw.FPDFText_GetTextObject(handle, index):
            if (key := addressof(owner.contents)) not in runs:
                runs[key] = _run(handle, index, owner)
            raw.FPDFText_GetCharBox(handle, index, left, right, bottom, top)
            box = left.value, bottom.value, right.value, top.value
            if text == _LINE_END_HYPHEN:
                characters += Character("-", box, runs[key]), Character("\n")
            else:
                characters.append(Character(text, box, runs[key]))
    text_page.close()
    return characters


def _run(text_page: Handle, index: int, owner: Handle) -> Run:
    matrix, x, y = raw.FS_MATRIX(), c_double(), c_double()
    raw.FPDFText_GetMatrix(text_page, index, matrix)
    raw.FPDFText_GetCharOrigin(text_page, index, x, y)
    scale = math.sqrt(abs(matrix.a * matrix.d - matrix.b * matrix.c))
    upright = abs(matrix.b) < matrix.a / 100
    return Run(owner, abs(raw.FPDFText_GetFontSize(text_page, index)) * scale, y.value if upright else None)


def list_objects(page: pdfium.PdfPage) -> Objects:
    texts, has_drawings, area = [], False, 0.0
    for index in range(raw.FPDFPage_CountObjects(page)):
        outer, has_picture = raw.FPDFPage_GetObject(page.raw, index), False
        for kind, handle in _leaves(outer):
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                texts.append(handle)
            has_drawings |= kind != raw.FPDF_PAGEOBJ_TEXT
            has_picture |= kind == raw.FPDF_PAGEOBJ_IMAGE
        if has_picture:
            left, bottom, right, top = c_float(), c_float(), c_float(), c_float()
            raw.FPDFPageObj_GetBounds(outer, left, bottom, right, top)
            area += (right.value - left.value) * (top.value - bottom.value)
    return Objects(texts, has_drawings, area / max(1, math.prod(page.get_size())))


def _leaves(handle: Handle) -> Iterator[tuple[int, Handle]]:
    if (kind := raw.FPDFPageObj_GetType(handle)) != raw.FPDF_PAGEOBJ_FORM:
        yield kind, handle
        return
    for index in range(raw.FPDFFormObj_CountObjects(handle)):
        yield from _leaves(raw.FPDFFormObj_GetObject(handle, index))
