"""Breaks the lines of nh3's output where that changes nothing. SMTP allows 998 bytes, and gog wraps none."""

import re

MAX_LINE_BYTES = 800

_TAG = re.compile(r'(<(?:[^">]|"[^"]*")*>)')
_TAG_PART = re.compile(r' [\w-]+="[^"]*"|</?\w+|>')
_TEXT_PART = re.compile(r"\n| ?(?:&\w+;|[^ \n]){1,12}| ")
_KEEPS_SPACES = re.compile(r"<pre|white-space:\s*(?:pre|break)", re.IGNORECASE)


def fold_lines(html: str) -> str:
    """Only an attribute that is itself too long, such as an address, leaves a longer line."""
    spaces_collapse = not _KEEPS_SPACES.search(html)
    parts, length = [], 0
    for index, token in enumerate(_TAG.split(html)):
        in_tag = index % 2
        fits = length + len(token.encode()) <= MAX_LINE_BYTES
        for part in [token] if fits else (_TAG_PART if in_tag else _TEXT_PART).findall(token):
            if length + len(part.encode()) > MAX_LINE_BYTES and not part.startswith(("<", "\n")):
                if in_tag or (spaces_collapse and part.startswith(" ")):
                    part = f"\n{part.removeprefix(' ')}"
                elif length > MAX_LINE_BYTES + 30:  # no space has come that could take the break
                    part = f"<wbr\n>{part}"
            parts.append(part)
            _, newline, last_line = part.rpartition("\n")
            length = len(last_line.encode()) + (0 if newline else length)
    return "".join(parts)
