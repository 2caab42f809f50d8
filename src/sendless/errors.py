"""Errors that a person is meant to read, and the exit codes that go with them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from enum import IntEnum
from typing import Any


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3

    @classmethod
    def overall(cls, codes: Iterable["Exit"]) -> "Exit":
        """The most severe code: a failure, then bad input, then an incomplete run, then success."""
        seen = set(codes)
        return next((code for code in (cls.FAILED, cls.BAD_INPUT, cls.INCOMPLETE) if code in seen), cls.OK)


class SendlessError(Exception):
    """Says where the error is, its cause and the next step. It must never contain a secret."""

    exit_code = Exit.FAILED

    def __init__(self, place: object, cause: str, next_step: str = "") -> None:
        super().__init__(f"{place}: {cause} {next_step}".rstrip())
        self.place, self.cause, self.next_step = str(place), cause, next_step


class BadInput(SendlessError):
    """Something the user supplied is wrong, and nothing has been touched."""

    exit_code = Exit.BAD_INPUT


class Unreachable(SendlessError):
    """Nothing is known to be wrong, but a host or service did not answer."""

    exit_code = Exit.INCOMPLETE


class Interrupted(SendlessError):
    """Ctrl-C, while hosts were being worked on."""

    exit_code = Exit.INCOMPLETE

    def __init__(self, finished: Mapping[str, Any], unfinished: Sequence[str]) -> None:
        done = f" Finished: {', '.join(finished)}." if finished else ""
        super().__init__(", ".join(unfinished), f"interrupted.{done}", "It is safe to run this again.")
        self.finished, self.unfinished = finished, unfinished


@contextmanager
def os_errors(place: object, next_step: str) -> Iterator[None]:
    """Report an OSError, such as a missing file, as bad input at `place`."""
    try:
        yield
    except OSError as error:
        raise BadInput(place, f"{error.strerror}.", next_step) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint for a mistyped name: the closest of `known`, or else all of them."""
    names = sorted(known)
    if close := get_close_matches(word.lower(), names, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(names)}." if names else "There are none yet."
