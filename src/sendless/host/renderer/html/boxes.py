"""How an element is set apart from the text around it. Its children inherit none of this."""

from enum import IntEnum
from typing import NamedTuple

from sendless.host.renderer.html.css_values import keyword
from sendless.host.renderer.html.style import Style

MIN_SPACE_PIXELS = 4
MIN_SHIFT_PIXELS = 2


class Gap(IntEnum):
    NONE = 0
    EDGE = 1  # of a box within a line: a space, except before punctuation
    SPACE = 2
    CELL = 3
    LINE = 4
    PARAGRAPH = 5


class Box(NamedTuple):
    gap: Gap = Gap.NONE  # before and after it
    role: str = ""  # "table", "rows", "row", "cell", "list", "item" or "heading"
    script: str = ""  # "^" if it is raised, "_" if it is lowered
    between_children: Gap = Gap.NONE  # in a flex or grid container
    size: float | None = None  # a picture's shorter side in pixels, if its style gives one


def _each(tags: str, box: Box) -> dict[str, Box]:
    return dict.fromkeys(tags.split(), box)


INLINE = Box()
BY_TAG = {
    **_each("div dt dd caption center address figure figcaption form option legend dialog", Box(Gap.LINE)),
    **_each("section article aside header footer main nav details summary fieldset hgroup", Box(Gap.LINE)),
    **_each("html body", Box(Gap.LINE)),
    **_each("p blockquote pre hr dl", Box(Gap.PARAGRAPH)),
    **_each("h1 h2 h3 h4 h5 h6", Box(Gap.PARAGRAPH, "heading")),
    **_each("ul ol menu dir", Box(Gap.PARAGRAPH, "list")),
    **_each("thead tbody tfoot", Box(role="rows")),
    **_each("td th", Box(Gap.CELL, "cell")),
    **_each("button select textarea", Box(Gap.EDGE)),
    "table": Box(Gap.LINE, "table"),
    "tr": Box(Gap.LINE, "row"),
    "li": Box(Gap.LINE, "item"),
    "sup": Box(script="^"),
    "sub": Box(script="_"),
}
_BY_DISPLAY = {
    **_each("block flow-root flex grid table-caption", Box(Gap.LINE)),
    **_each("inline-block inline-flex inline-grid inline-table", Box(Gap.EDGE)),
    "table": BY_TAG["table"],
    "table-row": BY_TAG["tr"],
    "table-cell": BY_TAG["td"],
    "list-item": BY_TAG["li"],
}


def box(tag: str, style: Style, font_size: float) -> Box:
    gap, role, script, *_ = BY_TAG.get(tag, INLINE)
    display = next(iter(style.displays()), "")
    if tag == "img":
        sizes = style.lengths("width", "height", "max-width", "max-height")
        return Box(Gap.LINE if display == "block" else gap, size=min(sizes, default=None))
    if shown_as := _BY_DISPLAY.get(display):
        gap = shown_as.gap if shown_as.role == "cell" else max(gap, shown_as.gap)
        role = shown_as.role if role in ("", "item") else role
    elif display == "inline" and gap:
        gap, role = Gap.EDGE, "" if role == "item" else role
    if gap <= Gap.EDGE and not role:
        script = script or _script(style, is_smaller=font_size < style.em or tag == "small")
        gap = gap or (Gap.EDGE if not script and _stands_apart(style) else Gap.NONE)
    return Box(gap, role, script, _between_children(style, display))


def _between_children(style: Style, display: str) -> Gap:
    if display.endswith("flex"):
        return (
            Gap.LINE
            if style.keywords("flex-direction", "flex-flow") & {"column", "column-reverse"}
            else Gap.CELL
        )
    return Gap.LINE if display.endswith("grid") else Gap.NONE


def _script(style: Style, is_smaller: bool) -> str:
    alignment = style.last("vertical-align", keyword)
    if alignment in ("super", "sub"):
        return "^" if alignment == "super" else "_"
    if is_smaller and alignment in ("top", "text-top"):
        return "^"
    rises = style.lengths("vertical-align", base=style.em)
    if "relative" in style.keywords("position"):
        rises += [-size for size in style.lengths("top", base=0)] or style.lengths("bottom", base=0)
    # Text of the same size is often nudged into line with an icon.
    if rises and abs(rises[0]) >= (MIN_SHIFT_PIXELS if is_smaller else max(style.em / 3, MIN_SHIFT_PIXELS)):
        return "^" if rises[0] > 0 else "_"
    return ""


def _stands_apart(style: Style) -> bool:
    if style.keywords("float", "position") & {"left", "right", "absolute", "fixed"}:
        return True
    sides = style.lengths("margin-left", "margin-right", "padding-left", "padding-right")
    for name in ("margin", "padding"):
        sizes = style.lengths(name)
        sides += sizes[1::2] or sizes
    return any(size >= MIN_SPACE_PIXELS for size in sides)
