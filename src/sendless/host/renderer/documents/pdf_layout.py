"""Arranges a PDF page's characters in lines, with tabs between a table's cells.

The file's order is kept, since it follows columns of prose. Only table cells and form fields, which are often
written long after the rest of their row, are moved.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sendless.host.renderer.documents.pdf_annotations import Field, Link
from sendless.host.renderer.documents.pdf_page import Character

MAX_MOVED_LINES = 1000  # finding each line's row takes quadratic time
MAX_CELL_LENGTH = 24  # on average; a newspaper's column has longer lines
CELL_GAP = 1.2  # in font sizes


@dataclass
class _Cell:
    left: float
    right: float
    text: str


@dataclass
class _Line:
    baseline: float | None
    size: float
    cells: list[_Cell]
    field: Field | None = None

    def extend(self, start: "_Line", space: str) -> bool:
        """Adds the next character, unless it starts another line. `space` is what PDFium put before it."""
        last, (new,) = self.cells[-1], start.cells
        gap = new.left - last.right if self.baseline is not None else 0
        # PDFium breaks the line after a raised or a lowered character.
        goes_on = self.is_beside(start, 0.1) and 0 <= gap < self.size
        if self.field is not start.field or (space == "\n" and not goes_on):
            return False
        rise = 0 if self.baseline is None or start.baseline is None else start.baseline - self.baseline
        if abs(rise) > max(self.size, start.size):  # PDFium can miss the break before an annotation's text
            return False
        if space and gap > CELL_GAP * max(self.size, start.size):
            self.cells.append(new)
        else:
            is_exponent = (
                not space and last.text[-1].isdigit() and new.text.isdigit() and rise > self.size / 4
            )
            last.text += ("^" if is_exponent else " " if space else "") + new.text
            last.right = new.right
        return True

    def is_beside(self, other: "_Line", tolerance: float) -> bool:
        if self.baseline is None or other.baseline is None:
            return False
        return abs(self.baseline - other.baseline) <= tolerance * min(self.size, other.size)

    def overlaps(self, other: "_Line") -> bool:
        return any(a.left < b.right and b.left < a.right for a in self.cells for b in other.cells)

    def take(self, other: "_Line") -> None:
        self.cells = sorted(self.cells + other.cells, key=lambda cell: cell.left)


def add_links(characters: list[Character], links: list[Link]) -> list[Character]:
    """Puts a link's target after its label, as in mail."""
    marked = list(characters)
    for (left, bottom, right, top), target in links:
        inside = [
            index
            for index, (_, box, _) in enumerate(characters)
            if box and left < (box[0] + box[2]) / 2 < right and bottom < (box[1] + box[3]) / 2 < top
        ]
        if inside and target.removeprefix("mailto:") not in "".join(characters[i].text for i in inside):
            last = characters[inside[-1]]
            marked[inside[-1]] = last._replace(text=f"{last.text} ({target})")
    return marked


def lay_out(characters: list[Character], fields: list[Field]) -> str:
    lines = list(_lines(characters, fields))
    if len(lines) <= MAX_MOVED_LINES:
        values = [line for line in lines if line.field]
        lines = _join_rows([line for line in lines if not line.field])
        for value in values + [_tick(field) for field in fields if field.tick]:
            _place(value, lines)
    text = "\n".join("\t".join(cell.text for cell in line.cells) for line in lines)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium counts in UTF-16


def _lines(characters: list[Character], fields: list[Field]) -> Iterator[_Line]:
    line, space, last_run = None, "", None
    for text, box, run in characters:
        if not (box and run):
            space = "\n" if text in "\r\n" else space or " "
            continue
        left, bottom, right, top = box
        if line and run is last_run and not space:
            line.cells[-1].text += text
            line.cells[-1].right = right
            continue
        field = _field_at((left + right) / 2, (bottom + top) / 2, fields)
        start = _Line(run.baseline, max(run.size, top - bottom), [_Cell(left, right, text)], field)
        if not (line and line.extend(start, space)):
            yield from [line] if line else []
            line = start
        space, last_run = "", run
    yield from [line] if line else []


def _field_at(x: float, y: float, fields: list[Field]) -> Field | None:
    for field in fields:
        left, bottom, right, top = field.box
        if not field.tick and left <= x <= right and bottom <= y <= top:
            return field
    return None


def _join_rows(lines: list[_Line]) -> list[_Line]:
    joined: list[_Line] = []
    for block in _blocks(lines):
        lengths = [len(cell.text) for line in block for cell in line.cells]
        rows = (
            [_row_of(line, joined) for line in block]
            if sum(lengths) <= MAX_CELL_LENGTH * len(lengths)
            else []
        )
        # Half is enough, since the last column runs on into the text below the table.
        if sum(row is not None for row in rows) * 2 < len(block):
            joined += block
            continue
        for line, row in zip(block, rows, strict=True):
            if row:
                row.take(line)
            else:
                joined.append(line)
    return joined


def _blocks(lines: list[_Line]) -> Iterator[list[_Line]]:
    """Lines that follow one another down the page, in one column."""
    start = 0
    for index, line in enumerate(lines[1:], 1):
        above = lines[index - 1]
        if (line.baseline or 0) >= (above.baseline or 0) or not line.overlaps(above):
            yield lines[start:index]
            start = index
    yield lines[start:]


def _row_of(line: _Line, rows: list[_Line]) -> _Line | None:
    return next((row for row in reversed(rows) if row.is_beside(line, 0.3) and not row.overlaps(line)), None)


def _tick(field: Field) -> _Line:
    left, bottom, right, top = field.box
    return _Line(bottom + (top - bottom) / 4, max(top - bottom, 10), [_Cell(left, right, field.tick)])


def _place(value: _Line, lines: list[_Line]) -> None:
    """Puts a field's value on its label's line, or else after the nearest line above it."""

    def height(index: int) -> float:
        return (lines[index].baseline or 0) - (value.baseline or 0)

    if beside := [index for index, line in enumerate(lines) if line.is_beside(value, 0.7)]:
        lines[min(beside, key=lambda index: abs(height(index)))].take(value)
    else:
        above = min((index for index in range(len(lines)) if height(index) > 0), key=height, default=-1)
        lines.insert(above + 1, value)
