"""Streams the cells of an .xlsx or .xlsm file.

openpyxl's streaming mode does not tell which rows and columns are hidden, and loads every string first.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from xml.etree.ElementTree import Element

from sendless.host.renderer.documents.office_colours import PAPER, PICTURE
from sendless.host.renderer.documents.office_zip import OfficeZip, attribute, is_on
from sendless.host.renderer.documents.result import Document
from sendless.host.renderer.documents.sheets import MAX_COLUMNS, Cell, Row, Sheet, SheetWriter, Style, Value
from sendless.host.renderer.documents.xlsx_styles import Styles

MAX_SHEETS = 500
MAX_TABLES = 100
MIN_ROW_POINTS = 2.25
MIN_COLUMN_WIDTH = 0.4  # in characters; like the row's minimum, about three pixels

_ESCAPE = re.compile(r"_x(00[0-9A-F]{2})_")


def read_xlsx(package: OfficeZip, limit: int) -> Document:
    workbook, relations = package.tree(package.main), package.relations(package.main)
    reader = _Reader(package)
    listed = workbook.findall("sheets/sheet")
    sheets = (
        reader.sheet(each, relations[each.get("id", "")].target)
        for each in listed[:MAX_SHEETS]
        if each.get("id")
    )
    from_1904 = is_on(attribute(workbook, "workbookPr", "date1904"))
    document = SheetWriter(reader.styles.palette, from_1904).document(sheets, limit)
    return document._replace(truncated=document.truncated or len(listed) > MAX_SHEETS)


@lru_cache(MAX_COLUMNS)
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1][:3])) - 1


def _column_of(reference: str) -> int:
    return _column(reference.rstrip("0123456789"))


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text


class _Reader:
    def __init__(self, package: OfficeZip) -> None:
        self.package = package
        self.styles = Styles(package)
        self.strings: list[Value] = []
        self.unread = map(self.string, package.stream(package.related(package.main, "sharedStrings"), "si"))

    def sheet(self, listed: Element, part: str) -> Sheet:
        hidden_columns = bytearray(MAX_COLUMNS)
        hidden = listed.get("state", "visible") != "visible"
        return Sheet(listed.get("name", ""), hidden, hidden_columns, self.rows(part, hidden_columns))

    def rows(self, part: str, hidden_columns: bytearray) -> Iterator[Row]:
        headers = dict(self.table_headers(part))
        for element in self.package.stream(part, "col", "row"):
            hidden = is_on(element.get("hidden"))
            if element.tag == "row":
                hidden |= float(element.get("ht") or MIN_ROW_POINTS) < MIN_ROW_POINTS
                header = headers.get(element.get("r", ""), range(0))
                yield Row(list(self.cells(element, header)), hidden, len(element))
            elif hidden or float(element.get("width") or MIN_COLUMN_WIDTH) < MIN_COLUMN_WIDTH:
                columns = slice(int(element.get("min", 1)) - 1, int(element.get("max", 1)))
                hidden_columns[columns] = b"\1" * len(hidden_columns[columns])

    def table_headers(self, part: str) -> Iterator[tuple[str, range]]:
        """The row and columns of each header whose fill comes from a table style, which Excel builds in."""
        tables = [each.target for each in self.package.relations(part).values() if each.kind == "table"]
        for table in map(self.package.tree, tables[:MAX_TABLES]):
            corners = re.fullmatch(r"([A-Z]+)(\d+):([A-Z]+)\d+", table.get("ref", ""))
            if corners and attribute(table, "tableStyleInfo", "name") and table.get("headerRowCount") != "0":
                yield corners[2], range(_column(corners[1]), _column(corners[3]) + 1)

    def cells(self, row: Element, header: range) -> Iterator[Cell]:
        column = -1
        for cell in row:
            column = _column_of(reference) if (reference := cell.get("r")) else column + 1
            if len(cell) and (value := self.value(cell)) != "":
                style = self.styles.by_index.get(cell.get("s", "0")) or Style()
                if column in header and style.backdrop == PAPER:
                    style = style._replace(backdrop=PICTURE)
                yield column, value, style

    def value(self, cell: Element) -> Value:
        kind, text = cell.get("t", "n"), cell.findtext("v")
        if (inline := cell.find("is")) is not None:
            return self.string(inline)
        if not text:
            return "[formula with no saved result]" if kind == "n" and cell.find("f") is not None else ""
        if kind == "s":  # strings are stored in the order of use, so the first rows need only the first ones
            self.strings += islice(self.unread, max(0, int(text) + 1 - len(self.strings)))
            return self.strings[int(text)]
        if kind == "b":
            return "TRUE" if is_on(text) else "FALSE"
        try:
            return float(text) if kind == "n" else _unescape(text)
        except ValueError:
            return text

    def string(self, element: Element) -> Value:
        plain = _unescape(element.findtext("t") or "")
        runs = [
            (_unescape(run.findtext("t") or ""), self.styles.font(run.find("rPr")))
            for run in element.findall("r")
        ]
        return [(plain, None), *runs] if runs else plain
