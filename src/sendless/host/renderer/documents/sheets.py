"""Writes a workbook's visible cells as text, whichever file format they came from."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from sendless.host.renderer.documents.number_formats import show
from sendless.host.renderer.documents.office_colours import PAPER, Backdrop, is_legible
from sendless.host.renderer.documents.result import Document, join_lines
from sendless.host.renderer.html.appearance import BLACK
from sendless.host.renderer.html.css_values import Colour

MAX_CELLS = 1_000_000  # hidden and empty ones add no text, so the limit on text does not bound the work
MAX_COLUMNS = 16_384
MAX_EMPTY_CELLS = 256

_WORD = re.compile(r"\w")
_BREAK = re.compile(r"[\t\r\n]+")


class Font(NamedTuple):
    colour: Colour | None = BLACK
    points: float = 11
    struck: bool = False


class Style(NamedTuple):
    number_format: str = ""
    font: Font = Font()
    backdrop: Backdrop = PAPER


RichText = list[tuple[str, Font | None]]  # None for the cell's own font
Value = str | float | RichText
Cell = tuple[int, Value, Style]  # its column is counted from 0


class Row(NamedTuple):
    cells: list[Cell]  # only those with a value
    hidden: bool
    cost: int  # how many cells were parsed


class Sheet(NamedTuple):
    name: str
    hidden: bool
    hidden_columns: bytearray  # 1 for each hidden column, complete once the first row has been read
    rows: Iterable[Row]


class SheetWriter:
    def __init__(self, palette: Mapping[int, Colour], from_1904: bool) -> None:
        self.palette, self.from_1904 = palette, from_1904
        self.hidden_dropped = False
        self.cost = 0

    def document(self, sheets: Iterable[Sheet], limit: int) -> Document:
        text = join_lines(self._lines(sheets), limit)
        return Document("spreadsheet", text, self.hidden_dropped, self.cost > MAX_CELLS)

    def _lines(self, sheets: Iterable[Sheet]) -> Iterator[str]:
        gap = ""
        for sheet in sheets:
            if not sheet.hidden:
                yield f"{gap}[sheet {_BREAK.sub(' ', sheet.name)}]"
                gap = "\n"
            hidden_before: list[int] = []
            for row in sheet.rows:
                self.cost += row.cost + 1
                if self.cost > MAX_CELLS:
                    return
                if sheet.hidden or row.hidden:
                    self.hidden_dropped |= any(_has_words(value) for _, value, _ in row.cells)
                    if sheet.hidden and self.hidden_dropped:
                        break
                    continue
                hidden_before = hidden_before or [0, *accumulate(sheet.hidden_columns)]
                if line := self._row(row, sheet.hidden_columns, hidden_before):
                    yield line

    def _row(self, row: Row, hidden_columns: bytearray, hidden_before: list[int]) -> str:
        texts: list[str] = []
        written = 0
        for column, value, style in row.cells:
            if hidden_columns[column]:
                self.hidden_dropped |= _has_words(value)
            elif text := self._cell(value, style):
                empty = max(0, column - hidden_before[column] - written)
                texts += [""] * empty if empty <= MAX_EMPTY_CELLS else [f"[{empty} empty cells]"]
                texts.append(_BREAK.sub(" ", text))
                written += empty + 1
        return "\t".join(texts)

    def _cell(self, value: Value, style: Style) -> str:
        if isinstance(value, list):
            runs = (self._run(text, font or style.font, style.backdrop) for text, font in value)
            value, style = "".join(runs), style._replace(font=Font(None))
        text, palette_index = show(value, style.number_format, self.from_1904)
        if not text:
            self.hidden_dropped |= _has_words(value)
        font = style.font
        if palette_index is not None:
            font = font._replace(colour=self.palette.get(palette_index))
        return self._run(text, font, style.backdrop)

    def _run(self, text: str, font: Font, backdrop: Backdrop) -> str:
        if not is_legible(font.colour, font.points, backdrop):
            self.hidden_dropped |= _has_words(text)
            return ""
        return f"~~{text}~~" if font.struck and text.strip() else text


def _has_words(value: Value) -> bool:
    """A zero does not count, since many sheets leave zeros blank."""
    if isinstance(value, list):
        return any(_has_words(text) for text, _ in value)
    return bool(_WORD.search(value) if isinstance(value, str) else value)
