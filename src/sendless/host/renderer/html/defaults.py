"""The CSS that an element has from its tag and from presentational attributes such as `bgcolor`."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from sendless.host.renderer.html.nodes import Attributes, integer

_BY_TAG = {
    **dict.fromkeys(("s", "strike", "del"), "text-decoration:line-through"),
    **dict.fromkeys(("ul", "menu", "dir"), "list-style-type:disc"),
    "ol": "list-style-type:decimal",
    "pre": "white-space:pre",
}
_WITH_BACKGROUND = frozenset(("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th"))
_TEXT_COLOUR = {("font", "color"), ("body", "text")}
_LIST_TYPES = {"1": "decimal", "a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman"}
_LIST_TYPES |= {name: name for name in ("none", "disc", "circle", "square")}
_FONT_PIXELS = (10, 13, 16, 18, 24, 32, 48)
_HEX_WITHOUT_HASH = re.compile(r"[0-9a-f]{6}", re.IGNORECASE)


def default_styles(tag: str, attributes: Attributes) -> Iterator[str]:
    """One declaration each. Any style sheet overrides them."""
    if tag in _BY_TAG:
        yield _BY_TAG[tag]
    for name, written in attributes.items():
        if name == "style":
            continue
        value = (written or "").strip()
        if name == "hidden":
            yield "display:none"
        elif name == "href" and tag == "a":
            yield "color:#15c"
        elif name == "bgcolor" and tag in _WITH_BACKGROUND:
            yield f"background-color:{_colour(value)}"
        elif name == "background" and tag in _WITH_BACKGROUND:
            yield f"background-image:url({quote(value, safe='%/:?=&#+,@!$*~', errors='replace')})"
        elif (tag, name) in _TEXT_COLOUR:
            yield f"color:{_colour(value)}"
        elif name == "type" and tag in ("ol", "ul", "li") and value in _LIST_TYPES:
            yield f"list-style-type:{_LIST_TYPES[value]}"
        elif name == "size" and tag == "font" and value:
            size = integer(attributes, name, 3) + (3 if value[0] in "+-" else 0)
            yield f"font-size:{_FONT_PIXELS[min(max(size, 1), 7) - 1]}px"


def _colour(value: str) -> str:
    value = value.partition("!")[0]  # an attribute cannot be !important
    return f"#{value}" if _HEX_WITHOUT_HASH.fullmatch(value) else value
