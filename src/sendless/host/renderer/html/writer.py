"""Collects pieces of text with the gaps between them, and joins them at the end."""

import re
from dataclasses import dataclass

from sendless.host.renderer.html.boxes import Gap

MAX_SCRIPT_LENGTH = 24  # a longer one is small print

_SEPARATORS = ("", " ", " ", "\t", "\n", "\n\n")  # by Gap
_SPACES = re.compile(r"[ \t\r\n\f]+")
_PUNCTUATION = re.compile(r"[.,;:!?)/+=](?!\d)")
_ORDINAL = re.compile(r"st|nd|rd|th|e|er|re|[eè]me|nde?|[oaºª]", re.IGNORECASE)
_CLEAR_UNMARKED = re.compile(r"\W*|[.,]\d+|\[.*\]|\(.*\)")
_ONE_TERM = re.compile(r"[+\u2212-]?\w+(?:[.,]\w+)*\W?")


@dataclass(slots=True)
class Piece:
    gap: Gap  # before it
    margin: str  # if it starts a line
    marker: str  # of the list item that it starts
    text: str
    struck: bool
    note: str = ""  # follows the text: where a link leads
    tabs: int = 0  # for the empty cells before it


class Writer:
    """Writes a gap only when text follows it, so that empty layout elements add no white space."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.length = 0  # never more than that of the text
        self.gap = Gap.NONE
        self.margin = ""
        self.marker = ""

    def separate(self, gap: Gap) -> None:
        if gap > self.gap:
            self.gap = gap

    def break_line(self) -> None:
        self.gap = Gap.PARAGRAPH if self.gap >= Gap.LINE else Gap.LINE

    def write(self, text: str, struck: bool = False) -> None:
        gap = Gap.NONE if self.gap == Gap.EDGE and _PUNCTUATION.match(text) else self.gap
        self.length += len(text) + bool(gap and self.pieces)
        self.pieces.append(Piece(gap, self.margin, self.marker, text, struck))
        self.gap, self.marker = Gap.NONE, ""

    def write_collapsed(self, text: str, struck: bool) -> None:
        """Writes text whose runs of white space count as one space."""
        if text[:1].isspace():
            self.separate(Gap.SPACE)
        if words := text.strip():
            self.write(_SPACES.sub(" ", words).replace("\xa0", " "), struck)
            if text[-1].isspace():
                self.gap = Gap.SPACE

    def write_lines(self, text: str, struck: bool, limit: int) -> None:
        for number, line in enumerate(text.split("\n")):
            if self.length >= limit:
                return
            if number:
                self.break_line()
            if line.strip() or (line and self.gap != Gap.CELL):
                self.write(line, struck and not line.isspace())

    def annotate(self, note: str) -> None:
        if not (last := self.pieces[-1]).note.endswith(note):  # links can nest
            last.note += f" {note}"
            self.length += len(note) + 1

    def mark_script(self, start: int, sign: str) -> None:
        """Marks the pieces from `start` on as raised or lowered, unless they read correctly without."""
        if start == len(self.pieces):
            return
        first, rest = self.pieces[start], self.pieces[start + 1 : start + 1 + MAX_SCRIPT_LENGTH]
        text = first.text + "".join(_SEPARATORS[piece.gap] + piece.text for piece in rest)
        before = self.pieces[start - 1].text[-1] if start and first.gap <= Gap.EDGE else ""
        is_ordinal = sign == "^" and before.isdigit() and _ORDINAL.fullmatch(text)
        is_formula = sign == "_" and (before.isalpha() or before == ")") and text.isdigit()
        if len(text) > MAX_SCRIPT_LENGTH or "\n" in text:
            first.gap = max(first.gap, Gap.EDGE)
        elif is_ordinal or is_formula or _CLEAR_UNMARKED.fullmatch(text):
            return
        else:
            opening, closing = ("", "") if _ONE_TERM.fullmatch(text) else "()"
            first.gap = Gap.NONE if before else first.gap
            first.text = sign + opening + first.text
            self.pieces[-1].text += closing
        self.separate(Gap.EDGE)

    def text(self) -> str:
        parts: list[str] = []
        striking = False
        for piece in self.pieces:
            if striking and (not piece.struck or piece.gap > Gap.SPACE):
                parts.append("~~")
                striking = False
            gap = _SEPARATORS[piece.gap] if parts else ""
            margin = piece.margin if piece.gap >= Gap.LINE or not parts else ""
            opening = "~~" if piece.struck and not striking else ""
            parts += gap, margin, "\t" * piece.tabs, piece.marker, opening, piece.text
            striking = piece.struck
            if piece.note:
                parts += "~~" * striking, piece.note
                striking = False
        return "".join(parts) + "~~" * striking
