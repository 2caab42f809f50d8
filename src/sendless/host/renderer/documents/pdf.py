"""Reads a PDF's visible text, and draws its pages."""

import time
from contextlib import closing

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from sendless.host.renderer.documents.pdf_annotations import flatten, list_links
from sendless.host.renderer.documents.pdf_layout import add_links, lay_out
from sendless.host.renderer.documents.pdf_page import list_characters, list_objects, remove_stand_ins
from sendless.host.renderer.documents.pdf_visibility import split_by_visibility
from sendless.host.renderer.documents.result import Document, Reason, Unreadable

MAX_PAGES = 1000
MAX_CPU_SECONDS = 10  # pages differ a thousandfold in cost, and the first ones are better than none
MAX_SCAN_CHARACTERS = 100  # a scanner's stamp, or a fax's header
MIN_SCAN_COVER = 0.5


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unreadable(Reason.LOCKED if locked else Reason.BROKEN) from error
    document.init_forms()
    if document.formenv:
        raw.FPDF_RemoveFormFieldHighlight(document.formenv)
    return document


def read_pdf(data: bytes, keep_links: bool, limit: int) -> Document:
    deadline = time.process_time() + MAX_CPU_SECONDS
    texts: list[str] = []
    pictures, length, hidden_dropped = [], 0, False
    with closing(_open(data)) as document:
        pages = len(document)
        for number in range(1, min(pages, MAX_PAGES) + 1):
            text, is_picture, hidden = _read_page(document, number - 1, keep_links)
            marker = f"[page {number}: a picture]" if is_picture else f"[page {number}]"
            texts.append(f"{marker}\n{text}".rstrip())
            pictures += [number] * is_picture
            hidden_dropped |= hidden
            length += len(texts[-1]) + 2
            if length > limit or time.process_time() > deadline:
                break
    return Document("pdf", "\n\n".join(texts), hidden_dropped, len(texts) < pages, pages, tuple(pictures))


def _read_page(document: pdfium.PdfDocument, index: int, keep_links: bool) -> tuple[str, bool, bool]:
    """The text, whether the page is a picture, and whether hidden words were left out."""
    page = document[index]
    links = list_links(page) if keep_links else []
    page, fields = flatten(page, index)
    with closing(page):
        objects = list_objects(page)
        remove_stand_ins(objects.texts)
        seen, hidden = split_by_visibility(page, objects.texts, list_characters(page))
    count = sum(each.box is not None for each in seen)
    is_scan = objects.picture_cover >= MIN_SCAN_COVER and count <= MAX_SCAN_CHARACTERS
    # The unseen text of a scan is the scanner's own reading of it.
    hidden_words = not is_scan and any(each.text.isalnum() for each in hidden)
    return (
        lay_out(add_links(seen, links), fields),
        is_scan or (objects.has_drawings and not count),
        hidden_words,
    )


def draw_page(data: bytes, number: int, longest_side: int) -> Image.Image:
    with closing(_open(data)) as document:
        if not 1 <= number <= len(document):
            raise Unreadable(Reason.NO_SUCH_PAGE)
        page = document[number - 1]
        scale = (longest_side - 0.5) / max(page.get_size())  # PDFium rounds up
        image: Image.Image = page.render(scale).to_pil().copy()
    return image
