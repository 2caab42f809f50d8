import struct
from contextlib import suppress
from zipfile import ZIP_BZIP2

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from sendless.host.renderer.documents import pdf as pdf_reader
from sendless.host.renderer.documents.read import read_picture
from sendless.host.renderer.documents.result import MAX_FILE_BYTES, Reason, Unreadable
from tests.host.renderer.documents.files import (
    docx,
    ics,
    locked_pdf,
    long_xlsx,
    ole,
    pdf,
    png,
    read,
    text,
    unzipped,
    xls,
    zipped,
)

SAMPLES = [
    ("pdf", pdf(text("Hello"), page_keys="/MediaBox[0 695 612 715]")),
    ("word", docx("Hello")),
    ("spreadsheet", long_xlsx(3)),
    ("spreadsheet", xls([("Hello", "plain"), (1, "date")])),
    ("calendar", ics("SUMMARY:Hello", "DTSTART:20260105T090000Z", "RRULE:FREQ=DAILY")),
    ("html", b"<!DOCTYPE html><p>Hello"),
    ("picture", png()),
]


def with_document(xml):
    return zipped(unzipped(docx()) | {"word/document.xml": xml})


def claiming(size):
    """A .docx whose directory gives this size for its text."""
    data = docx("Hello")
    entry = data.rindex(b"PK\1\2")
    return data[: entry + 24] + struct.pack("<I", size) + data[entry + 28 :]


@pytest.mark.parametrize(("kind", "data"), SAMPLES, ids=[kind for kind, _ in SAMPLES])
def test_the_bytes_decide_the_kind(kind, data):
    assert read(data, filename="notes.txt", content_type="text/csv").kind == kind


@pytest.mark.parametrize(
    ("filename", "content_type", "kind"),
    [
        ("a.CSV", "application/octet-stream", "csv"),
        ("export", "application/vnd.ms-excel", "csv"),
        ("a", "text/tab-separated-values", "csv"),
        ("a.log", "application/octet-stream", "text"),
    ],
)
def test_text_is_passed_through(filename, content_type, kind):
    assert read(b'BMW;"b"\r\n', filename=filename, content_type=content_type)[:2] == (kind, 'BMW;"b"\r\n')


@pytest.mark.parametrize(
    ("encoding", "charset"), [("utf-16", ""), ("utf-8-sig", ""), ("cp1251", "windows-1251")]
)
def test_text_is_decoded(encoding, charset):
    assert read("Счёт".encode(encoding), charset=charset).text == "Счёт"


def test_an_html_file_loses_its_hidden_text():
    assert read(b"Hello <b hidden>secret</b>", filename="a.htm")[:3] == ("html", "Hello", True)


@pytest.mark.parametrize("filename", ["a.txt", "a.html"])
def test_text_is_truncated_only_beyond_the_limit(filename):
    assert read(b"12345", filename=filename, limit=5)[1:4] == ("12345", False, False)
    assert read(b"123456", filename=filename, limit=5)[1:4] == ("12345", False, True)


ENTITY = '<!DOCTYPE document [<!ENTITY a "b">]><document><p><r><t>&a;</t></r></p></document>'
REFUSALS = {
    "locked.pdf": (locked_pdf(), Reason.LOCKED),
    "locked.docx": (ole("EncryptedPackage"), Reason.LOCKED),
    "locked.xls": (xls(locked=True), Reason.LOCKED),
    "cut.pdf": (pdf("")[:60], Reason.BROKEN),
    "empty.pdf": (b"", Reason.BROKEN),
    "cut.docx": (docx("Hello")[:200], Reason.BROKEN),
    "cut.ics": (ics()[:40], Reason.BROKEN),
    "entity.docx": (with_document(ENTITY), Reason.BROKEN),
    "entity-in-utf-16.docx": (with_document(ENTITY.encode("utf-16")), Reason.BROKEN),
    "bzip2.docx": (zipped(unzipped(docx()), ZIP_BZIP2), Reason.BROKEN),
    "understated.docx": (claiming(10), Reason.BROKEN),
    "large.docx": (claiming(2**25), Reason.PART_TOO_LARGE),
    "bomb.docx": (claiming(2**30), Reason.UNPACKS_TOO_LARGE),
    "large.txt": (bytes(MAX_FILE_BYTES + 1), Reason.TOO_MANY_BYTES),
    "large.ics": (ics("X:" + "x" * 2**20), Reason.CALENDAR_TOO_LARGE),
    "files.zip": (zipped({"a.txt": "Hello"}), Reason.ARCHIVE),
    "slides.pptx": (with_document("<presentation/>"), Reason.UNSUPPORTED),
    "old.doc": (ole("WordDocument"), Reason.OLD_OFFICE),
    "photo.heic": (b"\0\0\0\x18ftypheic", Reason.HEIC),
    "letter.rtf": (rb"{\rtf1 {\v secret}}", Reason.UNSUPPORTED),
    "program": (b"\x7fELF\2\1\1\0\0\0", Reason.UNSUPPORTED),
}


@pytest.mark.parametrize("filename", REFUSALS)
def test_a_refusal_gives_its_reason(filename):
    data, reason = REFUSALS[filename]
    with pytest.raises(Unreadable) as refusal:
        read(data, filename=filename)
    assert refusal.value.reason is reason


def test_running_out_of_memory_is_not_blamed_on_the_file(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(pdf_reader, "read_pdf", exhausted)
    with pytest.raises(MemoryError):
        read(pdf(""))


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 2000), st.binary(max_size=3)), max_size=4))
def test_a_mutated_file_gives_a_result_or_a_refusal(sample, edits):
    def mutated(data):
        for place, new in edits:
            place %= len(data)
            data = data[:place] + new + data[place + len(new) :]
        return data

    _, data = sample
    files = [mutated(data)]
    if data.startswith(b"PK"):  # a checksum would stop nearly every change before the XML is parsed
        name, content = list(unzipped(data).items())[-1]
        files.append(zipped(unzipped(data) | {name: mutated(content)}))
    for each in files:
        with suppress(Unreadable):
            assert len(read(each, limit=50).text.encode().decode()) <= 50
        with suppress(Unreadable):
            assert read_picture(each, 1).data
