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
    "us-ascii": "utf_8",
}
# A sender must not be able to select a Python codec that is no charset (punycode, zlib, unicode_escape).
_PYTHON_CHARSETS = {name for name in aliases.values() if not name.endswith("_codec")} - {"rot_13", "mbcs"}

_ENCODED_WORD = r"=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:[ \t]*{_ENCODED_WORD})*")
_FOLD = re.compile(r"[\r\n]+")
_SURROGATE = re.compile("[\ud800-\udfff]")


@lru_cache(64)
def _encoding(charset: str) -> webencodings.Encoding:
    label = charset.partition("*")[0].strip().lower()  # RFC 2231 lets a language follow the star
    if not label.isascii():
        return webencodings.UTF8
    if label not in _MAIL_CHARSETS and (known := webencodings.lookup(label)):
        return known
    name = normalize_encoding(_MAIL_CHARSETS.get(label, label))
    if name not in _PYTHON_CHARSETS:
        return webencodings.UTF8
    return webencodings.Encoding(name, codecs.lookup(name))


def decode(data: bytes, charset: str | None) -> str:
    """No charset, or an unknown one, means UTF-8. What does not decode becomes U+FFFD."""
    text, _ = webencodings.decode(data, _encoding(charset or ""))
    return _SURROGATE.sub("\ufffd", text)  # UTF-7 can yield a lone surrogate, which UTF-8 cannot encode


def _raw_bytes(parsed: str) -> bytes:
    """Recovers the bytes from a string that the email package parsed."""
    return parsed.encode("utf-8", "surrogateescape")


def unfold(value: str) -> str:
    """A header's value on one line, with its encoded words left as they are."""
    return decode(_raw_bytes(_FOLD.sub("", value).strip(" \t")), None)


def decode_words(value: str) -> str:
    """Decode RFC 2047 words, also where a character is split between two. A broken word stays as written."""

    def decoded(words: re.Match[str]) -> str:
        try:
            return "".join(decode(data, charset) for data, charset in decode_header(words[0]))
        except (HeaderParseError, RuntimeError):  # the second is from Python's ISO-2022 codecs
            return words[0]

    return _ENCODED_WORDS.sub(decoded, value)
