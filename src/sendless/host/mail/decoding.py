"""Text from bytes and from header values, in the charset that the sender declared."""

import codecs
import re
from email.errors import HeaderParseError
from email.header import decode_header
from encodings import normalize_encoding
from encodings.aliases import aliases
from functools import lru_cache

import webencodings

# Mail programs read a label as browsers do ("iso-8859-1" is Windows-1252), so the WHATWG table is used. It
# lacks these labels, maps them to its replacement encoding, or maps them to a narrower charset.
_MAIL_CHARSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "hz-gb-2312": "hz",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-kr": "iso2022_kr",
    "unicode-1-1-utf-7": "utf_7",
}
# A sender must not be able to select a Python codec that is no charset (punycode, zlib, unicode_escape).
_PYTHON_CHARSETS = {name for name in aliases.values() if not name.endswith("_codec")} - {"rot_13", "mbcs"}

_ENCODED_WORD = r"=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:[ \t]*{_ENCODED_WORD})*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ADDRESS_SYNTAX = re.compile(r'[\x00-\x1f<>@,;:"()\\\ufffd]')
_NO_CHARSET = ("", "us-ascii", "ascii", "ansi_x3.4-1968")
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# By the surrogate that stands for the byte. Browsers read the five unassigned bytes as control characters.
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}


@lru_cache(64)
def _encoding(charset: str) -> webencodings.Encoding | None:
    label = charset.partition("*")[0].strip().lower()  # RFC 2231 lets a language follow the star
    if not label.isascii() or label in _NO_CHARSET:
        return None
    if label not in _MAIL_CHARSETS and (known := webencodings.lookup(label)):
        return known
    name = normalize_encoding(_MAIL_CHARSETS.get(label, label))
    if name not in _PYTHON_CHARSETS:
        return None
    return webencodings.Encoding(name, codecs.lookup(name))


def decode(data: bytes, charset: str | None) -> str:
    """What does not decode in a known charset becomes U+FFFD."""
    encoding = _encoding(charset or "")
    if not encoding and not data.startswith(_BOMS):
        return _undeclared(data)
    text, _ = webencodings.decode(data, encoding or webencodings.UTF8)
    return _SURROGATE.sub("\ufffd", text)  # UTF-7 can yield a lone surrogate, which UTF-8 cannot encode


def _undeclared(data: bytes) -> str:
    """UTF-8, with Windows-1252 for the other bytes: a list server may add a footer in either."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        valid = data.decode(errors="ignore")
    # A few pairs in Windows-1252, such as ß before a closing quote, are valid UTF-8 by chance.
    by_chance = 2 * (len(valid) - len(valid.encode("ascii", "ignore"))) < len(data) - len(valid.encode())
    return data.decode("ascii" if by_chance else "utf-8", "surrogateescape").translate(_WINDOWS_1252)


def unfold(value: str, charset: str = "") -> str:
    """A header's value on one line, with its encoded words left as they are.

    Bytes that are not UTF-8 are in `charset`, the body's, unless that would change where an address ends.
    """
    line = value.replace("\r", "").replace("\n", "").strip(" \t")
    if line.isascii():
        return line
    data = line.encode("utf-8", "surrogateescape")  # the bytes that the email package parsed
    text = _undeclared(data)
    if not charset or text.encode() == data:
        return text
    declared = decode(data, charset)
    return declared if _ADDRESS_SYNTAX.findall(declared) == _ADDRESS_SYNTAX.findall(line) else text


def decode_words(value: str) -> str:
    """Decode RFC 2047 words, also where a character is split between two. A broken word stays as written."""

    def decoded(words: re.Match[str]) -> str:
        try:
            return "".join(decode(data, charset) for data, charset in decode_header(words[0]))
        except (HeaderParseError, RuntimeError):  # the second is from Python's ISO-2022 codecs
            return words[0]

    return _ENCODED_WORDS.sub(decoded, value)
