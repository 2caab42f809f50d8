"""Reads an OLE container: an .xls workbook, or else a locked or an old Office file, which it refuses."""

from collections.abc import Iterator
from io import StringIO

import xlrd
from xlrd.biffh import XLRDError
from xlrd.compdoc import CompDoc

from sendless.host.renderer.documents.office_colours import PAPER, PICTURE
from sendless.host.renderer.documents.result import Document, Reason, Unreadable
from sendless.host.renderer.documents.sheets import MAX_COLUMNS, Font, Row, Sheet, SheetWriter, Style, Value
from sendless.host.renderer.html.appearance import BLACK
from sendless.host.renderer.html.css_values import Colour

_NO_FILL, _SOLID_FILL = 0, 1


def read_xls(data: bytes, limit: int) -> Document:
    log = StringIO()  # xlrd writes its warnings to standard output otherwise
    streams = {entry.name.lower() for entry in CompDoc(data, log).dirlist if entry.parent == 0}
    if "encryptedpackage" in streams:
        raise Unreadable(Reason.LOCKED)
    if not streams & {"workbook", "book"}:
        is_office = streams & {"worddocument", "powerpoint document"}
        raise Unreadable(Reason.OLD_OFFICE if is_office else Reason.UNSUPPORTED)
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            logfile=log,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
    except XLRDError as error:
        raise Unreadable(Reason.LOCKED if "encrypted" in str(error) else Reason.BROKEN) from error
    reader = _Reader(book)
    return SheetWriter(reader.palette, bool(book.datemode)).document(reader.sheets(), limit)


class _Reader:
    def __init__(self, book: xlrd.Book) -> None:
        self.book = book
        self.palette = {
            index: Colour(*(channel / 255 for channel in rgb))
            for index, rgb in book.colour_map.items()
            if rgb
        }
        self.fonts = [
            Font(self.palette.get(font.colour_index, BLACK), font.height / 20, bool(font.struck_out))
            for font in book.font_list
        ]
        self.styles = dict(enumerate(map(self.style, book.xf_list)))

    def style(self, xf: xlrd.formatting.XF) -> Style:
        assert xf.background
        pattern, fill = xf.background.fill_pattern, self.palette.get(xf.background.pattern_colour_index)
        backdrop = PAPER if pattern == _NO_FILL else PICTURE
        number_format = self.book.format_map.get(xf.format_key)
        return Style(
            (number_format and number_format.format_str) or "",
            self.font(xf.font_index) or Font(),
            frozenset([fill]) if fill and pattern == _SOLID_FILL else backdrop,
        )

    def font(self, index: int) -> Font | None:
        return self.fonts[index] if 0 <= index < len(self.fonts) else None

    def sheets(self) -> Iterator[Sheet]:
        for index in range(self.book.nsheets):
            sheet, hidden_columns = self.book.sheet_by_index(index), bytearray(MAX_COLUMNS)
            for column, info in sheet.colinfo_map.items():
                hidden_columns[column] = bool(info.hidden or not info.width)
            yield Sheet(sheet.name, bool(sheet.visibility), hidden_columns, self.rows(sheet))
            self.book.unload_sheet(index)

    def rows(self, sheet: xlrd.sheet.Sheet) -> Iterator[Row]:
        for row in range(sheet.nrows):
            cells = [
                (
                    column,
                    self.value(sheet, row, column),
                    self.styles.get(sheet.cell_xf_index(row, column), Style()),
                )
                for column, value in enumerate(sheet.row_values(row))
                if value != ""
            ]
            info = sheet.rowinfo_map.get(row)
            yield Row(cells, bool(info and info.hidden), sheet.row_len(row))

    def value(self, sheet: xlrd.sheet.Sheet, row: int, column: int) -> Value:
        kind, value = sheet.cell_type(row, column), sheet.cell_value(row, column)
        if kind == xlrd.XL_CELL_BOOLEAN:
            return "TRUE" if value else "FALSE"
        if kind == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(int(value), "#N/A")
        if isinstance(value, str) and (runs := sheet.rich_text_runlist_map.get((row, column))):
            starts = [0, *sorted(start for start, _ in runs), len(value)]
            fonts = [None, *(self.font(index) for _, index in runs)]
            return [(value[starts[number] : starts[number + 1]], font) for number, font in enumerate(fonts)]
        return value
