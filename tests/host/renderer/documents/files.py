"""Builds attachments in code."""

import hashlib
import struct
import zlib
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from PIL import Image

from sendless.host.renderer.documents.read import read_document
from sendless.host.renderer.documents.result import Document


def read(data: bytes, **arguments: Any) -> Document:
    defaults = {"filename": "", "content_type": "", "charset": "", "keep_links": True, "limit": 500_000}
    return read_document(data, **defaults | arguments)


# Pictures


def encoded(image: Image.Image, form: str, **options: Any) -> bytes:
    image.save(out := BytesIO(), form, **options)
    return out.getvalue()


def png(width: int = 40, height: int = 30, colour: str = "red") -> bytes:
    return encoded(Image.new("RGB", (width, height), colour), "PNG")


def png_claiming(width: int, height: int) -> bytes:
    """A small file whose header gives another size."""
    header = b"IHDR" + struct.pack(">II", width, height) + png()[24:29]
    return png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png()[33:]


# PDF. A page is its content stream.

SCAN = "q 612 0 0 792 0 0 cm /Scan Do Q "  # a dark, uneven picture over the whole page
_PASSWORD_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")


def text(words: str, x: float = 72, y: float = 700, size: float = 12, state: str = "") -> str:
    """`state` can use /Clear gs (transparent) and the font /Japanese, which is not embedded."""
    return f"q BT /Sans {size} Tf {state} {x} {y} Td ({words}) Tj ET Q "


def pdf(
    *pages: str, page_keys: str = "", annotations: Sequence[str] = (), password: str | None = None
) -> bytes:
    """Every page gets `page_keys` and `annotations`. The layers are /On and /Off.

    With the password "", the file is encrypted but opens, as one with only an owner's password does.
    """
    key = hashlib.md5(
        ((password or "").encode() + _PASSWORD_PADDING)[:32] + b"o" * 32 + b"\xfc\xff\xff\xffid"
    )

    def stream(number: int, content: bytes, keys: str = "") -> bytes:
        if password is not None:
            content = _rc4(
                hashlib.md5(key.digest()[:5] + struct.pack("<I", number)[:3] + b"\0\0").digest()[:10], content
            )
        return f"<<{keys}/Length {len(content)}>>stream\n".encode() + content + b"\nendstream"

    marks = " ".join(f"{7 + index} 0 R" for index in range(len(annotations)))
    numbers = range(7 + len(annotations), 7 + len(annotations) + 2 * len(pages), 2)
    fonts = """/Font<</Sans 3 0 R/Japanese<</Type/Font/Subtype/Type0/BaseFont/MS-Gothic/Encoding/UniJIS-UCS2-H
        /DescendantFonts[<</Type/Font/Subtype/CIDFontType2/BaseFont/MS-Gothic/FontDescriptor<</Flags 4>>
        /CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>>>]>>>>"""
    form = f"/AcroForm<</Fields[{marks}]/DA(/Sans 12 Tf 0 g)/DR<<{fonts}>>>>" if annotations else ""
    objects: list[str | bytes] = [
        f"<</Type/Catalog/Pages 2 0 R{form}/OCProperties<</OCGs[5 0 R 6 0 R]/D<</OFF[6 0 R]>>>>>>",
        f"""<</Type/Pages/Count {len(pages)}/Kids[{" ".join(f"{number} 0 R" for number in numbers)}]
        /MediaBox[0 0 612 792]/Resources<<{fonts}/XObject<</Scan 4 0 R>>/ExtGState<</Clear<</ca 0>>>>
        /Properties<</On 5 0 R/Off 6 0 R>>>>>>""",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        stream(
            4,
            b"\x10\x70\x70\x10" * 100,
            "/Subtype/Image/Width 20/Height 20/ColorSpace/DeviceGray/BitsPerComponent 8",
        ),
        "<</Type/OCG/Name(On)>>",
        "<</Type/OCG/Name(Off)>>",
        *(f"<</Type/Annot{each}>>" for each in annotations),
    ]
    for number, content in zip(numbers, pages, strict=True):
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {number + 1} 0 R/Annots[{marks}]{page_keys}>>")
        objects.append(stream(number + 1, content.encode("cp1252")))
    out, table = bytearray(b"%PDF-1.7\n"), "0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(out):010} 00000 n \n"
        out += b"%d 0 obj\n%b\nendobj\n" % (number, each.encode() if isinstance(each, str) else each)
    lock = f"/O({'o' * 32})/U<{_rc4(key.digest()[:5], _PASSWORD_PADDING).hex()}>"
    lock = "" if password is None else f"/ID[(id)(id)]/Encrypt<</Filter/Standard/V 1/R 2/P -4{lock}>>"
    size = len(objects) + 1
    end = f"xref\n0 {size}\n{table}trailer<</Size {size}/Root 1 0 R{lock}>>\nstartxref\n{len(out)}\n%%EOF"
    return bytes(out) + end.encode()


def long_pdf(pages: int = 500, lines: int = 40) -> bytes:
    line = "Page {}, line {}: the supplier delivers the goods within thirty days of the order."
    return pdf(
        *(
            "".join(text(line.format(page + 1, row + 1), y=740 - 16 * row, size=11) for row in range(lines))
            for page in range(pages)
        )
    )


def scanned_pdf() -> bytes:
    return pdf(SCAN + text("what the scanner read", state="3 Tr"))


def locked_pdf() -> bytes:
    return pdf(text("Salary"), password="secret")


def _rc4(key: bytes, data: bytes) -> bytes:
    box, j = list(range(256)), 0
    for i in range(256):
        j = (j + box[i] + key[i % len(key)]) % 256
        box[i], box[j] = box[j], box[i]
    out, j = bytearray(), 0
    for count, byte in enumerate(data, 1):
        i = count % 256
        j = (j + box[i]) % 256
        box[i], box[j] = box[j], box[i]
        out.append(byte ^ box[(box[i] + box[j]) % 256])
    return bytes(out)


# Word and Excel

_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_WORD = (
    f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main" xmlns:r="{_RELATIONS}" '
    f'xmlns:mc="{_SCHEMAS}/markup-compatibility/2006" xmlns:a="{_SCHEMAS}/drawingml/2006/main"'
)


def zipped(parts: dict[str, str | bytes], method: int = ZIP_DEFLATED) -> bytes:
    with ZipFile(out := BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(ZipInfo(name), content, method, compresslevel=1)
    return out.getvalue()


def unzipped(data: bytes) -> dict[str, str | bytes]:
    with ZipFile(BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _relations(targets: dict[str, str]) -> str:
    """Each relation's id is its kind."""
    each = (
        f'<Relationship Id="{kind}" Type="{_RELATIONS}/{kind}" Target="{to}"/>'
        for kind, to in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(each)}</Relationships>'


def run(words: str, properties: str = "") -> str:
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{words}</w:t></w:r>'


def paragraph(content: str, properties: str = "") -> str:
    """`content` is plain text or runs."""
    return f"<w:p><w:pPr>{properties}</w:pPr>{content if content.startswith('<') else run(content)}</w:p>"


def docx(*blocks: str, **parts: str) -> bytes:
    """A block is plain text or XML. `parts` are such as styles="…", and the id "hyperlink" is a link."""
    body = "".join(block if block.startswith("<") else paragraph(block) for block in blocks)
    targets = {kind: f"{kind}.xml" for kind in parts} | {"hyperlink": "https://example.com/terms"}
    return zipped(
        {
            "_rels/.rels": _relations({"officeDocument": "word/document.xml"}),
            "word/_rels/document.xml.rels": _relations(targets),
            "word/document.xml": f"<w:document {_WORD}><w:body>{body}</w:body></w:document>",
            **{f"word/{kind}.xml": f"<w:{kind} {_WORD}>{xml}</w:{kind}>" for kind, xml in parts.items()},
        }
    )


def xlsx(*rows: Sequence[object], change: Callable[[Any], object] | None = None) -> bytes:
    """One sheet, named Sheet. `change` is given it as openpyxl's worksheet."""
    from openpyxl import Workbook

    book = Workbook()
    for row in rows:
        book.active.append(row)
    if change:
        change(book.active)
    book.save(out := BytesIO())
    return out.getvalue()


def raw_xlsx(sheet: str, strings: Sequence[str] = ()) -> bytes:
    main = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{_RELATIONS}"'
    listed = '<sheets><sheet name="Sheet" sheetId="1" r:id="worksheet"/></sheets>'
    return zipped(
        {
            "_rels/.rels": _relations({"officeDocument": "xl/workbook.xml"}),
            "xl/_rels/workbook.xml.rels": _relations(
                {"worksheet": "sheet.xml", "sharedStrings": "strings.xml"}
            ),
            "xl/workbook.xml": f"<workbook {main}>{listed}</workbook>",
            "xl/sheet.xml": f"<worksheet {main}>{sheet}</worksheet>",
            "xl/strings.xml": f"<sst {main}>{''.join(f'<si><t>{each}</t></si>' for each in strings)}</sst>",
        }
    )


def long_xlsx(rows: int = 100_000) -> bytes:
    row = '<row r="{0}"><c r="A{0}" t="s"><v>{1}</v></c><c r="B{0}"><v>{0}</v></c><c><v>9.5</v></c></row>'
    data = "".join(row.format(index + 1, index) for index in range(rows))
    return raw_xlsx(f"<sheetData>{data}</sheetData>", [f"Order {index + 1}" for index in range(rows)])


def ole(name: str, content: bytes = b"") -> bytes:
    """An OLE container with one stream: a header, the allocation table, the directory, and the data."""
    content = content.ljust(max(4096, len(content) + -len(content) % 512), b"\0")
    header = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16) + struct.pack("<5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10i", 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0)
    table = [-3, -2, *range(3, 2 + len(content) // 512), -2]

    def entry(name: str, kind: int, child: int, start: int, size: int) -> bytes:
        fields = name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, -1, -1, child, start, size
        return struct.pack("<64sHBB3i36x2i4x", *fields)

    directory = entry("Root Entry", 5, 1, -2, 0) + entry(name, 2, -1, 2, len(content))
    sectors = header.ljust(512, b"\xff"), struct.pack(f"<{len(table)}i", *table).ljust(512, b"\xff")
    return b"".join(sectors) + directory.ljust(512, b"\0") + content


# A font's palette index, whether it is struck, a fill's palette index, and a built-in number format.
XLS_STYLES = {
    "plain": (8, False, 0, 0),
    "white": (9, False, 0, 0),
    "white on black": (9, False, 8, 0),
    "struck": (8, True, 0, 0),
    "date": (8, False, 0, 14),
    "percent": (8, False, 0, 9),
}


def xls(*rows: Sequence[tuple[str | float, str]], hide: str = "", locked: bool = False) -> bytes:
    """A cell is a value and a key of XLS_STYLES. `hide` is "sheet", or the second "row" or "column"."""

    def record(code: int, layout: str = "", *values: object, tail: bytes = b"") -> bytes:
        data = struct.pack(f"<{layout}", *values) + tail
        return struct.pack("<HH", code, len(data)) + data

    book = record(0x809, "4H8x", 0x600, 5, 0, 1997) + record(0x2F, "3H48x", 1, 1, 1) * locked
    book += record(0x42, "H", 1200)
    for colour, struck, _, _ in XLS_STYLES.values():
        book += record(0x31, "4H6x", 200, 8 * struck, colour, 400, tail=b"\x05\0Arial")
    for index, (_, _, fill, number_format) in enumerate(XLS_STYLES.values()):
        font = index + (index >= 4)  # there is no font 4
        book += record(0xE0, "3H8xIH", font, number_format, 0xFFF4, bool(fill) << 26, fill)
    book += record(0x85, "IBB", len(book) + 21, hide == "sheet", 0, tail=b"\x05\0Sheet") + record(0x0A)
    book += record(0x809, "4H8x", 0x600, 0x10, 0, 1997)
    book += record(0x7D, "6H", 1, 1, 2000, 0, hide == "column", 0)
    book += record(0x208, "4H4xI", 1, 0, 1, 255, 0x20 * (hide == "row"))
    for row, cells in enumerate(rows):
        for column, (value, style) in enumerate(cells):
            place = row, column, list(XLS_STYLES).index(style)
            if isinstance(value, str):
                book += record(0x204, "4HB", *place, len(value), 1, tail=value.encode("utf-16-le"))
            else:
                book += record(0x203, "3Hd", *place, value)
    return ole("Workbook", book + record(0x0A))


def ics(*lines: str, method: str = "REQUEST", before: Sequence[str] = ()) -> bytes:
    event = "BEGIN:VEVENT", *lines, "END:VEVENT"
    return "\r\n".join(("BEGIN:VCALENDAR", f"METHOD:{method}", *before, *event, "END:VCALENDAR", "")).encode()
