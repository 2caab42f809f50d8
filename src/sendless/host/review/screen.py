"""The approver's terminal.

Other people's text appears only to the right of a bar, with nothing in it that a terminal obeys. It is
wrapped here, since a line that the terminal wrapped would begin where the kit's own words do.
"""

import shutil
import sys
import termios
import unicodedata
from collections.abc import Collection, Iterator

import regex

LABEL = 10
BOLD, RED, GREEN, YELLOW = "1", "1;31", "1;32", "1;33"

# Controls, what is invisible or reorders a line, and a pile of marks tall enough to cover the line above.
_UNSAFE = regex.compile(r"[\p{C}\p{DI}\p{Zl}\p{Zp}]|(?<=\p{M}{3})\p{M}")


def escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def wrapped(line: str, width: int) -> Iterator[str]:
    start, used, space = 0, 0, -1
    for index, character in enumerate(line):
        if used + (cells := _cells(character)) > width:
            end = space + 1 if space > start else index
            yield line[start:end]
            start, used = end, sum(map(_cells, line[end:index]))
        used += cells
        if character == " ":
            space = index
    yield line[start:]


def _cells(character: str) -> int:
    """At most this many: terminals disagree on symbols and on characters of ambiguous width."""
    if character.isascii():
        return 1
    wide = unicodedata.east_asian_width(character) in "WFA" or unicodedata.category(character)[0] == "S"
    return 2 if wide else 1


def say(sentence: str = "", style: str = "") -> None:
    """The kit's own words. They are escaped all the same, since some have come through a gate."""
    print(_styled(escaped(sentence), style))


def warn(sentence: str) -> None:
    say(f"{'!':>{LABEL}} {sentence}", YELLOW)


def quote(label: str, text: str) -> None:
    width = max(shutil.get_terminal_size().columns - LABEL - 4, 10)
    for line in text.expandtabs(4).split("\n"):
        for piece in wrapped(escaped(line), width):
            print(f"{_styled(f'{label:>{LABEL}}', BOLD)} | {piece}")
            label = ""


def field(label: str, text: str) -> None:
    """For a header, in which a line break is no more than another control character."""
    quote(label, escaped(text))


def ask(question: str) -> str:
    """What was typed before the question was on the screen is no answer to it."""
    sys.stdout.flush()
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return input(f"{_styled(question, BOLD)} ").strip()


def choose(*words: str) -> str:
    """One of `words` in full, or an empty string."""
    while (word := ask(f"Type {_listed(words)}, or press Enter to leave it:").lower()) not in ("", *words):
        say("That is none of them.")
    return word


def _listed(words: Collection[str]) -> str:
    *others, last = (f'"{word}"' for word in words)
    return f"{', '.join(others)} or {last}" if others else last


def _styled(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and text.strip() and sys.stdout.isatty() else text
