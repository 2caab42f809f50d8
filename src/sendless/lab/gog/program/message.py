"""Builds MIME as gog does, quirks included, because the gate has to parse the result."""

import base64
import binascii
import mimetypes
import os
import re
from email.header import Header, decode_header, make_header
from email.utils import getaddresses
from typing import NamedTuple
from urllib.parse import quote

from sendless.lab.gog.program.common import USAGE, Args, Failure


class File(NamedTuple):
    name: str
    data: bytes


def format_recipients(args: Args, flag: str, value: str) -> str:
    if args.build.legacy:  # splits at every comma, and joins the pieces again
        value = ", ".join(piece.strip() for piece in value.split(",") if piece.strip())
    found = getaddresses([value]) if value.strip() else []
    if not all("@" in address for _, address in found):
        if args.build.legacy:
            return value
        raise Failure(USAGE, f"invalid --{flag} recipient list \"{value}\": mail: missing '@' or angle-addr")
    formatted: dict[object, str] = {}
    for index, (name, address) in enumerate(found):
        name = str(make_header(decode_header(name))) if "=?" in name else name
        formatted.setdefault(index if args.build.legacy else address.lower(), format_address(name, address))
    return ", ".join(formatted.values())


def format_address(name: str, address: str) -> str:
    if not name:
        return address
    escaped = re.sub(r'(["\\])', r"\\\1", name)
    return f'"{escaped}" <{address}>' if name.isascii() else f"{encode_header(name)} <{address}>"


def encode_header(text: str) -> str:
    """ASCII is left unchanged, even if it looks like an encoded word."""
    return text if text.isascii() else Header(text, "utf-8").encode(linesep="")


def render(headers: dict[str, str], plain: bytes, html: bytes, files: list[File]) -> bytes:
    bodies = [_text_part(kind, text) for kind, text in (("plain", plain), ("html", html)) if text.strip()]
    content = _multipart("alternative", bodies, b"") if len(bodies) > 1 else bodies[0]
    if files:
        content = _multipart("mixed", [content, *map(_attachment_part, files)], b"\r\n")
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
    return f"{head}MIME-Version: 1.0\r\n".encode() + content


def _text_part(kind: str, text: bytes) -> bytes:
    lines = re.sub(rb"\r\n?", b"\n", text).removesuffix(b"\n") + b"\n"
    encoding = "7bit" if lines.isascii() else "8bit"
    if kind == "plain":
        encoding, lines = "quoted-printable", binascii.b2a_qp(lines)
    head = f'Content-Type: text/{kind}; charset="utf-8"\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n'
    return head.encode() + lines.replace(b"\n", b"\r\n")


def _attachment_part(file: File) -> bytes:
    kind = mimetypes.types_map.get(os.path.splitext(file.name)[1].lower(), "application/octet-stream")
    escaped = re.sub(r'(["\\])', r"\\\1", file.name)
    name = f'filename="{escaped}"' if file.name.isascii() else f"filename*=UTF-8''{quote(file.name, safe='')}"
    head = (
        f"Content-Type: {kind}{'; charset=utf-8' if kind.startswith('text/') else ''}\r\n"
        f"Content-Transfer-Encoding: base64\r\nContent-Disposition: attachment; {name}\r\n\r\n"
    )
    return head.encode() + (base64.encodebytes(file.data) or b"\n").replace(b"\n", b"\r\n")


def _multipart(kind: str, parts: list[bytes], separator: bytes) -> bytes:
    boundary = b"gogcli_" + base64.urlsafe_b64encode(os.urandom(18))
    content = separator.join(b"--%b\r\n%b" % (boundary, part) for part in parts)
    head = b'Content-Type: multipart/%b; boundary="%b"\r\n\r\n' % (kind.encode(), boundary)
    return head + content + b"--%b--\r\n" % boundary
