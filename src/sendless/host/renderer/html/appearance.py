"""Whether a person would see an element's text, and the rest of the style that its children inherit."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sendless.host.renderer.html.cascade import SCREEN_WIDTH, Token
from sendless.host.renderer.html.css_values import (
    Colour,
    Variables,
    colour,
    gradient_stops,
    has_picture,
    keyword,
    length,
)
from sendless.host.renderer.html.style import CSS_WIDE_KEYWORDS, Style

MIN_FONT_PIXELS = 4
MIN_BOX_PIXELS = 3
MIN_CONTRAST = 1.2
MIN_OPACITY = 0.1
OFF_SCREEN_BEFORE = -300  # pixels to the left, or up
OFF_SCREEN_AFTER = 2 * SCREEN_WIDTH
BLACK, WHITE = Colour(0, 0, 0), Colour(1, 1, 1)

_NAMED_SIZES = {"xx-small": 9, "x-small": 10, "small": 13, "medium": 16, "initial": 16}
_NAMED_SIZES |= {"large": 18, "x-large": 24, "xx-large": 32, "xxx-large": 48}
_RELATIVE_SIZES = {"smaller": 5 / 6, "larger": 1.2, "inherit": 1, "unset": 1}


class Backdrop(NamedTuple):
    """What is behind an element's text."""

    colour: Colour = WHITE
    is_picture: bool = False  # so its colours are not known
    through_text: Colour | None = None  # a background that is clipped to the letters


@dataclass(frozen=True)
class Appearance:
    """The state that an element's children inherit. They can override all of it but `hidden_subtree`."""

    hidden_subtree: bool = False
    invisible: bool = False
    font_size: float = 16
    scale: float = 1
    opacity: float = 1
    foreground: Colour = BLACK
    fill: Colour | None = None  # -webkit-text-fill-color, which overrides `foreground`
    backdrop: Backdrop = field(default_factory=Backdrop)
    keeps_spaces: bool = False
    struck: bool = False
    list_style: str = "disc"
    variables: Variables = field(default_factory=dict)

    @property
    def shows_pictures(self) -> bool:
        return not (self.hidden_subtree or self.invisible) and min(self.opacity, self.scale) >= MIN_OPACITY

    @cached_property
    def legible(self) -> bool:
        if self.hidden_subtree or self.invisible or not self.font_size * self.scale >= MIN_FONT_PIXELS:
            return False
        behind, is_picture, through_text = self.backdrop
        ink = self.fill or self.foreground
        ink = ink.over(through_text) if through_text else ink
        if is_picture:
            return ink.alpha * self.opacity >= MIN_OPACITY
        return ink.over(behind, self.opacity).contrast(behind) >= MIN_CONTRAST


HIDDEN = Appearance(hidden_subtree=True)


def appearance(style: Style, parent: Appearance) -> Appearance:
    displays = style.displays()
    if "none" in displays or _is_clipped(style) or _is_off_screen(style):
        return HIDDEN
    foreground = style.colour("color", parent.foreground) or parent.foreground
    visibility = style.keywords("visibility")
    opacities = [size for name, sizes in style.functions("filter", 1) if name == "opacity" for size in sizes]
    spaces = style.last("white-space", keyword)
    decoration = style.last("text-decoration", _words) or ()
    return Appearance(
        invisible=bool(visibility & {"hidden", "collapse"})
        or (parent.invisible and "visible" not in visibility),
        font_size=min(_font_sizes(style), default=parent.font_size),
        scale=parent.scale * min(map(abs, _scales(style)), default=1),
        opacity=parent.opacity * max(0, min([1, *style.lengths("opacity", base=1), *opacities])),
        foreground=foreground,
        fill=style.colour("-webkit-text-fill-color", foreground) or parent.fill,
        backdrop=_backdrop(style, foreground, parent.backdrop),
        keeps_spaces=spaces.startswith(("pre", "break")) if spaces else parent.keeps_spaces,
        # The line runs through every descendant, whatever its own style, but not into an inline block.
        struck="line-through" in decoration or (parent.struck and "inline-block" not in displays),
        list_style=style.last("list-style", _list_style) or parent.list_style,
        variables=style.variables,
    )


def is_clipped_to_text(style: Style) -> bool:
    return "text" in style.keywords("background-clip", "-webkit-background-clip")


def _words(tokens: list[Token]) -> list[str]:
    return [token.lower_value for token in tokens if token.type == "ident"]


def _list_style(tokens: list[Token]) -> str:
    words = [word for word in _words(tokens) if word not in ("inside", "outside")]
    if CSS_WIDE_KEYWORDS.intersection(words):
        return ""
    return next((word for word in words if word != "none"), "none" if words else "disc")


def _backdrop(style: Style, current: Colour, parent: Backdrop) -> Backdrop:
    def plain(tokens: list[Token]) -> Colour | None:
        resets = keyword(tokens) in ("none", "initial", "unset") or has_picture(tokens)
        return colour(tokens, current) or (Colour(0, 0, 0, 0) if resets else None)

    base, image = style.last("background-color", plain), style.last("background-image", list) or []
    if not base and not image:
        return parent
    behind = base.over(parent.colour) if base else parent.colour
    stops = gradient_stops(image, current)
    shades = [stop.over(behind) for stop in stops] or [behind]
    is_picture = has_picture(image) and all(
        each >= MIN_BOX_PIXELS for each in style.lengths("background-size")
    )
    if is_clipped_to_text(style):
        if is_picture:
            shades = [BLACK, WHITE]
        return parent._replace(through_text=max(shades, key=parent.colour.contrast))
    if is_picture or any(shade.contrast(shades[0]) >= MIN_CONTRAST for shade in shades[1:]):
        return Backdrop(shades[0], is_picture=True)
    if any(layer and layer.alpha > 1 - MIN_OPACITY for layer in (base, *stops)):
        return Backdrop(shades[0])
    return parent._replace(colour=shades[0])


def _is_clipped(style: Style) -> bool:
    if "hidden" in style.keywords("content-visibility"):
        return True
    clips = style.keywords("overflow-x", "overflow-y") & {"hidden", "clip", "scroll", "auto"}
    if clips and any(
        size < MIN_BOX_PIXELS for size in style.lengths("height", "max-height", "width", "max-width")
    ):
        return True
    shapes = (*style.functions("clip", 100), *style.functions("clip-path", 100))
    return any(_is_empty(name, sizes) for name, sizes in shapes)


def _is_empty(shape: str, sizes: list[float]) -> bool:
    match shape, sizes:
        case "rect", [top, right, bottom, left]:
            return min(bottom - top, right - left) < MIN_BOX_PIXELS
        case "inset", [first, *_]:
            return first >= 50
        case "circle" | "ellipse", [radius, *_]:
            return radius < MIN_BOX_PIXELS
        case "polygon", _:
            return len(set(sizes)) < 2
    return False


def _is_off_screen(style: Style) -> bool:
    offsets = style.lengths("text-indent", "margin", "margin-left", "margin-top", "translate")
    if style.keywords("position") - {"static"}:
        offsets += style.lengths("left", "top", "inset")
        offsets += [abs(size) for size in style.lengths("right", "bottom")]
    for name, sizes in style.functions("transform", 100):
        offsets += sizes if name.startswith("translate") else []
    return any(not OFF_SCREEN_BEFORE < shift < OFF_SCREEN_AFTER for shift in offsets)


def _font_sizes(style: Style) -> list[float]:
    def size(tokens: list[Token]) -> float | None:
        for token in tokens:
            # In the `font` shorthand a bare number other than 0 is the weight.
            if len(tokens) > 1 and token.type == "number" and token.value:
                continue
            word = keyword([token]) or ""
            if word in _RELATIVE_SIZES:
                return style.em * _RELATIVE_SIZES[word]
            found = _NAMED_SIZES.get(word) or length(token, style.em, style.em)
            if found is not None:
                return found if found >= 0 else None
        return None

    return style.values("font-size", size)


def _scales(style: Style) -> list[float]:
    found = style.lengths("scale", "zoom", base=1)
    for name, sizes in style.functions("transform", 1):
        if name.startswith("scale"):
            found += sizes
        elif name == "matrix" and len(sizes) == 6:
            found.append(abs(sizes[0] * sizes[3] - sizes[1] * sizes[2]) ** 0.5)
    return found
