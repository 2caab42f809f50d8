"""Tells a file's format: from its bytes, and for text also from its name and declared type."""

import re
from enum import Enum, auto

from sendless.host.renderer.documents.result import MAX_FILE_BYTES, Reason, Unreadable


class Format(Enum):
    PDF = auto()
    PICTURE = auto()
    ZIP = auto()
    OLE = auto()
    CALENDAR = auto()
    HTML = auto()
    CSV = auto()
    TEXT = auto()


_SIGNATURES: dict[bytes, Format | Reason] = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM.{12}[\x0c-\x7c]\0\0\0|II\*\0|MM\0\*": Format.PICTURE,
    rb"PK\x03\x04": Format.ZIP,
    rb"\xd0\xcf\x11\xe0": Format.OLE,
    rb"....ftyp(?:hei|hev|mif1|msf1|avi)": Reason.HEIC,
    rb"PK\x05\x06|\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|.{257}ustar[ \0]": Reason.ARCHIVE,
    rb"\{\\rtf|%!PS": Reason.UNSUPPORTED,  # source code, in which hidden text would be read
    rb".{0,1024}%PDF-\d\.\d\s*(?:%|\d+\s+\d+\s+obj)|\s*%PDF-": Format.PDF,  # viewers skip leading junk
}
_BINARY = re.compile(r"[\0-\x08\x0e-\x19]")
_HTML_START = re.compile(
    r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--[^>]*>\s*)*<(?:!doctype html|html|head|body|table|meta)[\s>]", re.I
)
_NOT_TEXT = ("pdf", "docx", "xlsx", "xlsm", "png", "jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff")


def binary_format(data: bytes) -> Format | None:
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(Reason.TOO_MANY_BYTES)
    for signature, found in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            if isinstance(found, Reason):
                raise Unreadable(found)
            return found
    return None


def text_format(start: str, filename: str, content_type: str) -> Format:
    """`start` is the decoded beginning of a file that has no binary format's signature."""
    suffix = filename.lower().rpartition(".")[2]
    content_type = content_type.partition(";")[0].strip().lower()
    if len(_BINARY.findall(start)) * 100 > len(start):
        raise Unreadable(Reason.BROKEN if suffix in _NOT_TEXT else Reason.UNSUPPORTED)
    if start.lstrip().upper().startswith("BEGIN:VCALENDAR"):
        return Format.CALENDAR
    if _HTML_START.match(start) or suffix in ("html", "htm", "xhtml") or content_type == "text/html":
        return Format.HTML
    if suffix in _NOT_TEXT:
        raise Unreadable(Reason.BROKEN)
    if suffix == "svg" or content_type.startswith("image/"):
        raise Unreadable(Reason.UNSUPPORTED)
    if suffix in ("csv", "tsv") or content_type.endswith(("/csv", "-separated-values", "/vnd.ms-excel")):
        return Format.CSV
    return Format.TEXT
