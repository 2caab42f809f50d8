"""Reads an attachment. Each format's module is imported on use, since every call runs in a fresh process."""

from sendless.host.mail.decoding import decode
from sendless.host.renderer.documents.formats import Format, binary_format, text_format
from sendless.host.renderer.documents.result import Document, Picture, Reason, Unreadable, broken_on_error

_SNIFFED_BYTES = 4096


def read_document(
    data: bytes, *, filename: str, content_type: str, charset: str, keep_links: bool, limit: int
) -> Document:
    """The text is not yet sanitized, and has at most `limit` characters. Raises `Unreadable`."""
    with broken_on_error():
        start = decode(data[:_SNIFFED_BYTES], charset or None)
        found = binary_format(data) or text_format(start, filename, content_type)
        document = _read(found, data, charset, keep_links, limit)
    truncated = document.truncated or len(document.text) > limit
    return document._replace(text=document.text[:limit], truncated=truncated)


def _read(found: Format, data: bytes, charset: str, keep_links: bool, limit: int) -> Document:
    """A reader that stops at the limit returns more than `limit` characters."""
    match found:
        case Format.PDF:
            from sendless.host.renderer.documents.pdf import read_pdf

            return read_pdf(data, keep_links, limit)
        case Format.PICTURE:
            from sendless.host.renderer.documents.pictures import count_pages

            pages = count_pages(data)
            return Document("picture", "", pages=pages, picture_pages=tuple(range(1, pages + 1)))
        case Format.ZIP:
            return _read_zip(data, keep_links, limit)
        case Format.OLE:
            from sendless.host.renderer.documents.xls import read_xls

            return read_xls(data, limit)
        case Format.CALENDAR:
            from sendless.host.renderer.documents.calendars import calendar_text

            return Document("calendar", calendar_text(data, charset))
        case Format.HTML:
            from sendless.host.renderer.html.render import render

            rendered = render(decode(data, charset or None), keep_links, limit + 1)
            return Document("html", rendered.text, rendered.hidden_dropped)
        case Format.CSV | Format.TEXT:
            return Document("csv" if found is Format.CSV else "text", decode(data, charset or None))


def _read_zip(data: bytes, keep_links: bool, limit: int) -> Document:
    from sendless.host.renderer.documents.office_zip import OfficeZip

    package = OfficeZip(data)
    match package.root_tag(package.main):
        case "document":
            from sendless.host.renderer.documents.docx import read_docx

            return read_docx(package, keep_links, limit)
        case "workbook":
            from sendless.host.renderer.documents.xlsx import read_xlsx

            return read_xlsx(package, limit)
    raise Unreadable(Reason.UNSUPPORTED)


def read_picture(data: bytes, page: int) -> Picture:
    """A picture or a PDF's page, counted from 1, encoded anew with no metadata. Raises `Unreadable`."""
    with broken_on_error():
        found = binary_format(data)
        if found not in (Format.PDF, Format.PICTURE):
            raise Unreadable(Reason.NOT_A_PICTURE)
        from sendless.host.renderer.documents.pictures import MAX_SIDE, decode_page, encode

        if found is Format.PICTURE:
            return encode(decode_page(data, page))
        from sendless.host.renderer.documents.pdf import draw_page

        return encode(draw_page(data, page, MAX_SIDE))
