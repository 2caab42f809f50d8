"""What reading an attachment gives, and the reasons for refusing one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Literal, NamedTuple

MAX_FILE_BYTES = 50 * 2**20
MAX_CALENDAR_BYTES = 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_PART_BYTES = 24 * 2**20  # for XML that is held as a tree, which takes over ten times its size
MAX_PIXELS = 50_000_000
MAX_WEBP_PIXELS = 25_000_000  # its decoder holds four copies
MAX_JPEG_PIXELS = 120_000_000  # a JPEG is scaled down while it is decoded

Kind = Literal["pdf", "word", "spreadsheet", "csv", "text", "html", "calendar", "picture"]


class Document(NamedTuple):
    kind: Kind
    text: str
    hidden_dropped: bool = False
    truncated: bool = False
    pages: int = 0
    picture_pages: tuple[int, ...] = ()  # counted from 1


class Picture(NamedTuple):
    mime_type: str
    data: bytes
    width: int
    height: int


class Reason(StrEnum):
    """Each completes the sentence "This file cannot be read: …"."""

    LOCKED = "it is locked with a password"
    BROKEN = "it is broken"
    TOO_MANY_BYTES = f"it is too large (over {MAX_FILE_BYTES >> 20} MiB)"
    CALENDAR_TOO_LARGE = f"it is too large (a calendar of over {MAX_CALENDAR_BYTES >> 20} MiB)"
    UNPACKS_TOO_LARGE = f"it is too large (over {MAX_UNPACKED_BYTES >> 20} MiB once unpacked)"
    PART_TOO_LARGE = f"it is too large (one part is over {MAX_PART_BYTES >> 20} MiB once unpacked)"
    TOO_MANY_PIXELS = (
        f"it is too large (over {MAX_PIXELS // 10**6} megapixels; "
        f"{MAX_JPEG_PIXELS // 10**6} for JPEG, {MAX_WEBP_PIXELS // 10**6} for WebP)"
    )
    ARCHIVE = "zip files and other archives are not supported"
    OLD_OFFICE = "old Office formats such as .doc and .ppt are not supported"
    HEIC = "HEIC and AVIF pictures are not supported"
    UNSUPPORTED = "this kind of file is not supported"
    NOT_A_PICTURE = "showing it as a picture is not supported, as it is neither a picture nor a PDF"
    NO_SUCH_PAGE = "it has no such page"


def reason_for(code: str) -> str:
    """For a failure of the renderer's, whose code is a Reason's name unless it hit a limit."""
    return Reason.__members__.get(code, "it takes too much time or memory to open")


class Unreadable(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


@contextmanager
def broken_on_error() -> Iterator[None]:
    """A parser raises anything on hostile bytes, and its message may quote them."""
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:
        raise Unreadable(Reason.BROKEN) from error


def join_lines(lines: Iterable[str], limit: int) -> str:
    """Stops taking lines once the text is longer than `limit`."""
    taken, length = [], -1
    for line in lines:
        taken.append(line)
        if (length := length + len(line) + 1) > limit:
            break
    return "\n".join(taken)
