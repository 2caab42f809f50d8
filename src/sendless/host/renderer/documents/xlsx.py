"""Streams the cells of an .xlsx or .xlsm file.

openpyxl's streaming mode does not tell which rows and columns are hidden, and loads every string first.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import islice
from xml.etree.ElementTree import Element

from sendless.host.renderer.documents.office_colours import PICTURE, is_legible
from sendless.host.renderer.documents.office_zip import OfficeZip, attribute, is_on
from sendless.host.renderer.documents.result import Document
from sendless.host.renderer.documents.sheets import MAX_COLUMNS, Cell, Row, Sheet, SheetWriter, Style, Value
from sendless.host.renderer.documents.xlsx_styles import Styles

MAX_SHEETS = 500
MAX_TABLES = 100
MAX_PAINTED_AREAS = 1000
MIN_ROW_POINTS = 2.25
MIN_COLUMN_WIDTH = 0.4  # in characters; like the row's minimum, about three pixels

_ESCAPE = re.compile(r"_x(00[0-9A-F]{2})_")
_CONDITIONAL = re.compile(rb'conditionalFormatting [^<>"]*sqref="([A-Z0-9: ]*)"')
_TAIL_BYTES = 2**21

_Area = tuple[range, range]  # rows and columns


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


def _areas(references: str) -> Iterator[_Area]:
    for left, top, right, bottom in re.findall(
        r"([A-Z]{1,3})(\d{1,7})(?::([A-Z]{1,3})(\d{1,7}))?", references
    ):
        yield range(int(top), int(bottom or top) + 1), range(_column(left), _column(right or left) + 1)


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
        painted = cache(lambda: list(islice(self.painted_areas(part), MAX_PAINTED_AREAS)))
        for element in self.package.stream(part, "col", "row"):
            hidden = is_on(element.get("hidden"))
            if element.tag == "row":
                hidden |= float(element.get("ht") or MIN_ROW_POINTS) < MIN_ROW_POINTS
                yield Row(list(self.cells(element, painted)), hidden, len(element))
            elif hidden or float(element.get("width") or MIN_COLUMN_WIDTH) < MIN_COLUMN_WIDTH:
                columns = slice(int(element.get("min", 1)) - 1, int(element.get("max", 1)))
                hidden_columns[columns] = b"\1" * len(hidden_columns[columns])

    def painted_areas(self, part: str) -> Iterator[_Area]:
        """The cells that a table style or a conditional format may colour, in ways not worked out here."""
        tables = [each.target for each in self.package.relations(part).values() if each.kind == "table"]
        for table in map(self.package.tree, tables[:MAX_TABLES]):
            if attribute(table, "tableStyleInfo", "name") and table.get("headerRowCount") != "0":
                yield from ((rows[:1], columns) for rows, columns in _areas(table.get("ref", "")))
        # They come after the rows, which may be too many to parse.
        for references in _CONDITIONAL.findall(self.package.tail(part, _TAIL_BYTES)):
            yield from _areas(references.decode())

    def cells(self, row: Element, painted: Callable[[], list[_Area]]) -> Iterator[Cell]:
        column, painted_columns = -1, None
        for cell in row:
            column = _column_of(reference) if (reference := cell.get("r")) else column + 1
            if not len(cell) or (value := self.value(cell)) == "":
                continue
            style = self.styles.by_index.get(cell.get("s", "0")) or Style()
            if not is_legible(style.font.colour, style.font.points, style.backdrop):
                if painted_columns is None:
                    number = int(row.get("r", 0))
                    painted_columns = [columns for rows, columns in painted() if number in rows]
                if any(column in columns for columns in painted_columns):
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
