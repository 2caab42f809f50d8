"""Puts each row of a data table on one line, with a tab for each column.

A table is first written as paragraphs, and rearranged at its end if what it showed was data. One that holds
another table is layout, so no text is rearranged twice.
"""

from typing import NamedTuple

from sendless.host.renderer.html.boxes import Gap
from sendless.host.renderer.html.nodes import integer
from sendless.host.renderer.html.walk import Element
from sendless.host.renderer.html.writer import Piece

MAX_COLUMNS = 100
MAX_DATA_LENGTH = 200  # of a cell, in a table with no border or header


class _Cell(NamedTuple):
    column: int
    spans_columns: bool
    pieces: list[Piece]
    has_heading: bool

    @property
    def has_lines(self) -> bool:
        return any(piece.gap >= Gap.LINE for piece in self.pieces[1:])

    @property
    def is_prose(self) -> bool:
        return self.has_heading or sum(len(piece.text) for piece in self.pieces) > MAX_DATA_LENGTH


class Table:
    def __init__(self, element: Element, pieces: list[Piece]) -> None:
        attributes = element.attributes
        self.is_layout = (attributes.get("role") or "").strip().lower() in ("presentation", "none")
        self.has_heading = False  # in the open cell
        self._has_border = "border" in attributes and integer(attributes, "border", 1) > 0
        self._has_header = False
        self._pieces = pieces
        self._rows: list[list[_Cell]] = []  # without their empty cells
        self._columns: set[int] = set()  # where a cell starts
        self._spans: dict[int, tuple[int, int]] = {}  # by first column: the last row, and the next column
        self._next_column = 0
        self._open: tuple[Element, int, int] | None = None  # a cell, its column and its first piece

    def enter(self, element: Element) -> None:
        if self.is_layout or self._open:
            return
        if element.box.role == "rows":
            self._spans.clear()
        elif element.box.role == "row":
            self._rows.append([])
            self._next_column = 0
        elif self._rows:
            self._open = element, self._place(element), len(self._pieces)
            self._has_header |= element.tag == "th"
            self.has_heading = False

    def _place(self, cell: Element) -> int:
        column, row = self._next_column, len(self._rows)
        while (span := self._spans.get(column)) and span[0] >= row:
            column = span[1]
        self._next_column = column + max(integer(cell.attributes, "colspan", 1), 1)
        height = integer(cell.attributes, "rowspan", 1) or 2**31  # 0 is all the rows that follow
        if height > 1 and (len(self._spans) < MAX_COLUMNS or column in self._spans):
            self._spans[column] = row + height - 1, self._next_column
        return column

    def leave_cell(self, element: Element) -> None:
        if self.is_layout or not self._open or self._open[0] is not element:
            return
        (_, column, start), self._open = self._open, None
        if pieces := self._pieces[start:]:
            self._rows[-1].append(_Cell(column, self._next_column > column + 1, pieces, self.has_heading))
        if self._has_border:  # without one, a column that is empty throughout is a spacer
            self._columns.add(column)

    def close(self) -> None:
        if not self._is_data():
            return
        # A row that is one wide cell, such as a title or a note, stays as it is.
        rows = [
            row for row in self._rows if len(row) > 1 or (row and (row[0].column or not row[0].spans_columns))
        ]
        columns = sorted(self._columns.union(cell.column for row in rows for cell in row))
        positions = {column: position for position, column in enumerate(columns)}
        for number, row in enumerate(rows):
            previous = -1
            for column, _, pieces, _ in row:
                first, position = pieces[0], positions[column]
                gap = max(first.gap, Gap.LINE) if number == 0 else Gap.LINE
                for piece in pieces:
                    piece.gap, piece.text = min(piece.gap, Gap.SPACE), piece.text.replace("\t", " ")
                first.gap = gap if previous < 0 else Gap.CELL
                first.tabs = min(position - previous - 1, MAX_COLUMNS)
                previous = position

    def _is_data(self) -> bool:
        wide = [row for row in self._rows if len(row) > 1]
        if self.is_layout or not wide:
            return False
        if self._has_border or self._has_header:
            return True
        if len(wide) == 1:  # such as two addresses side by side
            return not any(cell.has_lines or cell.is_prose for row in self._rows for cell in row)
        articles = sum(any(cell.has_lines and cell.is_prose for cell in row) for row in wide)
        return 2 * articles < len(wide)
