"""Whether a person would see an element's text.

Mail programs differ in the CSS that they honour. So where several declarations compete and one of them hides,
the text counts as hidden, unless the element's own style attribute overrules it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from sendless.host.renderer.cascade import SCREEN_WIDTH, Declaration, Token, without_whitespace
from sendless.host.renderer.css_values import Colour, Variables, colour, keyword, length, resolve_variables

T = TypeVar("T")

MIN_FONT_PIXELS = 4
MIN_BOX_PIXELS = 3
MIN_CONTRAST = 1.2
OFF_SCREEN_BEFORE = -300  # pixels to the left, or up
OFF_SCREEN_AFTER = 2 * SCREEN_WIDTH
BLACK, WHITE = Colour(0, 0, 0), Colour(1, 1, 1)

_DISPLAYS = ("none", "block", "inline", "table", "flex", "grid", "list-item", "contents")
_NAMED_SIZES = dict.fromkeys(("xx-small", "x-small", "small", "medium", "large", "x-large", "xx-large"), 16.0)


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
    background: Colour = WHITE
    keeps_spaces: bool = False
    variables: Variables = field(default_factory=dict)

    @cached_property
    def legible(self) -> bool:
        foreground = (self.fill or self.foreground).over(self.background, self.opacity)
        return (
            not (self.hidden_subtree or self.invisible)
            and self.font_size * self.scale >= MIN_FONT_PIXELS
            and foreground.contrast(self.background) >= MIN_CONTRAST
        )


class _Style:
    def __init__(self, declarations: list[Declaration], parent: Appearance) -> None:
        own = {each.name: each.value for each in declarations if each.name.startswith("--")}
        self.variables = {**parent.variables, **own} if own else parent.variables
        self.em = parent.font_size
        self._by_name: dict[str, list[Declaration]] = defaultdict(list)
        for each in declarations:
            name = "background" if each.name in ("background-color", "background-image") else each.name
            self._by_name[name].append(each)

    def values(self, name: str, parse: Callable[[list[Token]], T | None]) -> list[T]:
        """The valid values that a mail program might apply, with the highest precedence last."""
        if not (declarations := self._by_name.get(name)):
            return []
        parsed = ((each, parse(resolve_variables(each.value, self.variables))) for each in declarations)
        valid = [(each, value) for each, value in parsed if value is not None]
        has_inline = any(each.inline for each, _ in valid)
        return [value for each, value in valid if each.inline or each.important or not has_inline]

    def keywords(self, *names: str) -> set[str]:
        return {word for name in names for word in self.values(name, keyword)}

    def lengths(self, *names: str, base: float = SCREEN_WIDTH) -> list[float]:
        def parse(tokens: list[Token]) -> list[float] | None:
            return self.to_pixels(tokens, base) or None

        return [size for name in names for sizes in self.values(name, parse) for size in sizes]

    def to_pixels(self, tokens: list[Token], base: float) -> list[float]:
        return [size for token in tokens if (size := length(token, self.em, base)) is not None]

    def functions(self, name: str, base: float) -> Iterator[tuple[str, list[float]]]:
        for tokens in self.values(name, list):
            for token in tokens:
                if token.type == "function":
                    yield token.lower_name, self.to_pixels(without_whitespace(token.arguments), base)

    def colour(self, name: str, current: Colour) -> Colour | None:
        found = self.values(name, lambda tokens: current if _inherits(tokens) else colour(tokens, current))
        return found[-1] if found else None


def appearance(declarations: list[Declaration], parent: Appearance) -> Appearance:
    if not declarations or parent.hidden_subtree:
        return parent
    style = _Style(declarations, parent)
    foreground = style.colour("color", parent.foreground) or parent.foreground
    backgrounds = style.values("background", lambda tokens: colour(tokens, foreground))
    visibility = style.keywords("visibility")
    opacities = [size for name, sizes in style.functions("filter", 1) if name == "opacity" for size in sizes]
    spaces = style.values("white-space", keyword)
    return replace(
        parent,
        hidden_subtree=_not_displayed(style) or _is_clipped(style) or _is_off_screen(style),
        invisible=bool(visibility & {"hidden", "collapse"})
        or (parent.invisible and "visible" not in visibility),
        font_size=min(_font_sizes(style), default=parent.font_size),
        scale=parent.scale * min(map(abs, _scales(style)), default=1),
        opacity=parent.opacity * max(0, min([1, *style.lengths("opacity", base=1), *opacities])),
        foreground=foreground,
        fill=style.colour("-webkit-text-fill-color", foreground) or parent.fill,
        background=backgrounds[-1].over(parent.background) if backgrounds else parent.background,
        keeps_spaces=spaces[-1].startswith(("pre", "break")) if spaces else parent.keeps_spaces,
        variables=style.variables,
    )


def _inherits(tokens: list[Token]) -> bool:
    return keyword(tokens) in ("inherit", "unset")


def _not_displayed(style: _Style) -> bool:
    def display(tokens: list[Token]) -> str | None:
        word = keyword(tokens) or ""
        return word if len(tokens) == 1 and word.startswith(_DISPLAYS) else None

    return "none" in style.values("display", display) or "hidden" in style.keywords("content-visibility")


def _is_clipped(style: _Style) -> bool:
    clips = style.keywords("overflow", "overflow-x", "overflow-y") & {"hidden", "clip", "scroll", "auto"}
    sizes = style.lengths("height", "max-height", "width", "max-width")
    if clips and any(size < MIN_BOX_PIXELS for size in sizes):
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


def _is_off_screen(style: _Style) -> bool:
    offsets = style.lengths("text-indent", "margin", "margin-left", "margin-top", "translate")
    if style.keywords("position") - {"static"}:
        offsets += style.lengths("left", "top", "inset")
        offsets += [abs(size) for size in style.lengths("right", "bottom")]
    for name, sizes in style.functions("transform", 100):
        offsets += sizes if name.startswith("translate") else []
    return any(not OFF_SCREEN_BEFORE < shift < OFF_SCREEN_AFTER for shift in offsets)


def _font_sizes(style: _Style) -> list[float]:
    def size(tokens: list[Token]) -> float | None:
        for token in tokens:
            # In the `font` shorthand a bare number other than 0 is the weight.
            if len(tokens) > 1 and token.type == "number" and token.value:
                continue
            found = _NAMED_SIZES.get(keyword([token]) or "") or length(token, style.em, style.em)
            if found is not None:
                return found if found >= 0 else None
        return None

    return style.values("font-size", size) + style.values("font", size)


def _scales(style: _Style) -> list[float]:
    found = style.lengths("scale", "zoom", base=1)
    for name, sizes in style.functions("transform", 1):
        if name.startswith("scale"):
            found += sizes
        elif name == "matrix" and len(sizes) == 6:
            found.append(abs(sizes[0] * sizes[3] - sizes[1] * sizes[2]) ** 0.5)
    return found
