"""Parses a message's markup into the text that its reader sees, and its links."""

import re
from typing import NamedTuple

_TAGS = {"a", "b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "code", "pre", "blockquote"}
_TAGS |= {"span", "tg-spoiler", "tg-emoji", "tg-time"}
_ATTRIBUTE = re.compile(r"""([^\s=>/"']+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([A-Za-z0-9.-]*)(?=[\s>]|$)))?""")
_TAG = re.compile(rf"<(?P<end>/?)(?P<name>[^\s>]*+)(?P<attributes>(?:\s*+(?>{_ATTRIBUTE.pattern}))*+)\s*>")
_ENTITY = re.compile(r"&(?:(lt|gt|amp|quot)(?![A-Za-z])|#(\d{1,7})|#x([0-9a-fA-F]{1,6}));?")
_NAMED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"'}
_MARKDOWN_LINK = re.compile(r"(?<!\\)\[((?:\\.|[^\]\\])*)\]\(((?:\\.|[^)\\])*)\)", re.DOTALL)


class BadRequest(Exception):
    """Telegram answers 400, with this description."""


class Link(NamedTuple):
    text: str
    url: str

    @property
    def hides_target(self) -> bool:
        shown, target = (re.sub(r"^https?://|/$", "", part) for part in self)
        return shown != target


def parse(source: str, mode: object) -> tuple[str, list[Link]]:
    """HTML is checked as Telegram checks it. Of Markdown, only links and escapes are read."""
    match str(mode or "").lower():
        case "" | "none":
            return source, []
        case "html":
            return _parse_html(source)
        case "markdown" | "markdownv2":
            links = [Link(*map(_unescape_markdown, found)) for found in _MARKDOWN_LINK.findall(source)]
            return _unescape_markdown(_MARKDOWN_LINK.sub(r"\1", source)), links
    raise BadRequest("unsupported parse_mode")


def _parse_html(source: str) -> tuple[str, list[Link]]:
    text, links, position = "", [], 0
    unclosed: list[tuple[str, int, str | None]] = []
    while (start := source.find("<", position)) >= 0:
        text += _unescape_html(source[position:start])
        if not (tag := _TAG.match(source, start)):
            raise _unparsable(f"Unclosed start tag at byte offset {start}")
        name, position = tag["name"].lower(), tag.end()
        if tag["end"]:
            if not unclosed or tag["attributes"] or name not in ("", unclosed[-1][0]):
                raise _unparsable(f"Unmatched end tag at byte offset {start}")
            name, offset, href = unclosed.pop()
            if name == "a" and href:
                links.append(Link(text[offset:], href))
            continue
        pairs = _ATTRIBUTE.findall(tag["attributes"])
        attributes = {key.lower(): _unescape_html("".join(value)) for key, *value in pairs}
        if name not in _TAGS or (name == "span" and attributes.get("class") != "tg-spoiler"):
            raise _unparsable(f'Unsupported start tag "{name}" at byte offset {start}')
        unclosed.append((name, len(text), attributes.get("href")))
    if unclosed:
        raise _unparsable(f"""Can't find end tag corresponding to start tag "{unclosed[-1][0]}\"""")
    return text + _unescape_html(source[position:]), links


def _unparsable(reason: str) -> BadRequest:
    return BadRequest(f"can't parse entities: {reason}")


def _unescape_html(source: str) -> str:
    def character(entity: re.Match[str]) -> str:
        if entity[1]:
            return _NAMED[entity[1]]
        code = int(entity[2]) if entity[2] else int(entity[3], 16)
        return chr(code) if 0 < code < 0x10FFFF else entity[0]

    return _ENTITY.sub(character, source)


def _unescape_markdown(source: str) -> str:
    return re.sub(r"\\(.)", r"\1", source)
