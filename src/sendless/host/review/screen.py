"""Output to the approver's terminal, and prompts.

Untrusted text appears only to the right of a bar, with control characters escaped. It is wrapped here,
because a line that the terminal wrapped would start in the column of the kit's own messages.
"""

import shutil
import sys
import termios
import unicodedata
from collections.abc import Collection, Iterator

from sendless.host.review.escaping import escaped

LABEL_WIDTH = 10
BOLD, RED, GREEN, YELLOW = "1", "1;31", "1;32", "1;33"


def wrapped(line: str, width: int) -> Iterator[str]:
    start, used, space = 0, 0, -1
    for index, character in enumerate(line):
        if used + (columns := _width(character)) > width:
            end = space + 1 if space > start else index
            yield line[start:end]
            start, used = end, sum(map(_width, line[end:index]))
        used += columns
        if character == " ":
            space = index
    yield line[start:]


def _width(character: str) -> int:
    """An upper bound, since terminals disagree on symbols and on characters of ambiguous width."""
    if character.isascii():
        return 1
    wide = unicodedata.east_asian_width(character) in "WFA" or unicodedata.category(character)[0] == "S"
    return 2 if wide else 1


def show(text: str = "", style: str = "") -> None:
    """Print one of the kit's own messages. It is escaped too, since parts of it can come from a gate."""
    print(_styled(escaped(text), style))


def warn(text: str) -> None:
    show(f"{'!':>{LABEL_WIDTH}} {text}", YELLOW)


def quote(label: str, text: str) -> None:
    width = max(shutil.get_terminal_size().columns - LABEL_WIDTH - 4, 10)
    for line in text.expandtabs(4).split("\n"):
        for piece in wrapped(escaped(line), width):
            print(f"{_styled(f'{label:>{LABEL_WIDTH}}', BOLD)} | {piece}")
            label = ""


def field(label: str, text: str) -> None:
    """Like `quote`, with line breaks escaped as well."""
    quote(label, escaped(text))


def prompt(question: str) -> str:
    """Discards type-ahead, so that only input typed after the question appears can answer it."""
    sys.stdout.flush()
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return input(f"{_styled(question, BOLD)} ").strip()


def choose(*choices: str) -> str:
    """Returns one of `choices`, typed in full, or an empty string."""
    question = f"Type {_format_choices(choices)}, or press Enter to leave it:"
    while (choice := prompt(question).lower()) not in ("", *choices):
        show("That is none of them.")
    return choice


def _format_choices(choices: Collection[str]) -> str:
    *others, last = (f'"{choice}"' for choice in choices)
    return f"{', '.join(others)} or {last}" if others else last


def _styled(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and text.strip() and sys.stdout.isatty() else text
