"""Whether a person would see an element's text.

Mail programs differ in the CSS that they honour. So where several declarations compete and one of them hides,
the text counts as hidden, unless the element's own style attribute overrules it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sendless.host.renderer.cascade import SCREEN_WIDTH, Declaration, Token, significant
from sendless.host.renderer.css_values import Colour, colour, keyword, length, with_variables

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
    """What an element hands down to its children. They can undo all of it but `gone`."""

    gone: bool = False
    invisible: bool = False
    font_size: float = 16
    scale: float = 1
    opacity: float = 1
    ink: Colour = BLACK
    fill: Colour | None = None  # -webkit-text-fill-color, which outranks the ink
    paper: Colour = WHITE
    keeps_spaces: bool = False
    variables: Mapping[str, list[Token]] = field(default_factory=dict)

    @property
    def legible(self) -> bool:
        ink = (self.fill or self.ink).over(self.paper, self.opacity)
        return (
            not (self.gone or self.invisible)
            and self.font_size * self.scale >= MIN_FONT_PIXELS
            and ink.contrast(self.paper) >= MIN_CONTRAST
        )


class _Style:
    def __init__(self, declarations: list[Declaration], parent: Appearance) -> None:
        own = {each.name: each.value for each in declarations if each.name.startswith("--")}
        self.variables = {**parent.variables, **own} if own else parent.variables
        self.em = parent.font_size
        self._named: dict[str, list[Declaration]] = defaultdict(list)
        for each in declarations:
            name = "background" if each.name in ("background-color", "background-image") else each.name
            self._named[name].append(each)

    def values(self, name: str, read: Callable[[list[Token]], T | None]) -> list[T]:
        """The valid values that are in the running, with the strongest last."""
        read_all = (
            (each, read(with_variables(each.value, self.variables))) for each in self._named.get(name, ())
        )
        valid = [(each, value) for each, value in read_all if value is not None]
        overruled = any(each.inline for each, _ in valid)
        return [value for each, value in valid if each.inline or each.important or not overruled]

    def keywords(self, *names: str) -> set[str]:
        return {word for name in names for word in self.values(name, keyword)}

    def lengths(self, *names: str, whole: float = SCREEN_WIDTH) -> list[float]:
        def read(tokens: list[Token]) -> list[float] | None:
            return self.measure(tokens, whole) or None

        return [size for name in names for sizes in self.values(name, read) for size in sizes]

    def measure(self, tokens: list[Token], whole: float) -> list[float]:
        return [size for token in tokens if (size := length(token, self.em, whole)) is not None]

    def functions(self, name: str, whole: float) -> Iterator[tuple[str, list[float]]]:
        for tokens in self.values(name, list):
            for token in tokens:
                if token.type == "function":
                    yield token.lower_name, self.measure(significant(token.arguments), whole)

    def colour(self, name: str, current: Colour) -> Colour | None:
        found = self.values(name, lambda tokens: current if _inherits(tokens) else colour(tokens, current))
        return found[-1] if found else None


def appearance(declarations: list[Declaration], parent: Appearance) -> Appearance:
    if not declarations or parent.gone:
        return parent
    style = _Style(declarations, parent)
    ink = style.colour("color", parent.ink) or parent.ink
    backgrounds = style.values("background", lambda tokens: colour(tokens, ink))
    visibility = style.keywords("visibility")
    fades = [size for name, sizes in style.functions("filter", 1) if name == "opacity" for size in sizes]
    spaces = style.values("white-space", keyword)
    return replace(
        parent,
        gone=_undisplayed(style) or _clipped(style) or _off_screen(style),
        invisible=bool(visibility & {"hidden", "collapse"})
        or (parent.invisible and "visible" not in visibility),
        font_size=min(_font_sizes(style), default=parent.font_size),
        scale=parent.scale * min(map(abs, _scales(style)), default=1),
        opacity=parent.opacity * max(0, min([1, *style.lengths("opacity", whole=1), *fades])),
        ink=ink,
        fill=style.colour("-webkit-text-fill-color", ink) or parent.fill,
        paper=backgrounds[-1].over(parent.paper) if backgrounds else parent.paper,
        keeps_spaces=spaces[-1].startswith(("pre", "break")) if spaces else parent.keeps_spaces,
        variables=style.variables,
    )


def _inherits(tokens: list[Token]) -> bool:
    return keyword(tokens) in ("inherit", "unset")


def _undisplayed(style: _Style) -> bool:
    def display(tokens: list[Token]) -> str | None:
        word = keyword(tokens) or ""
        return word if len(tokens) == 1 and word.startswith(_DISPLAYS) else None

    return "none" in style.values("display", display) or "hidden" in style.keywords("content-visibility")


def _clipped(style: _Style) -> bool:
    cut_off = style.keywords("overflow", "overflow-x", "overflow-y") & {"hidden", "clip", "scroll", "auto"}
    sizes = style.lengths("height", "max-height", "width", "max-width")
    if cut_off and any(size < MIN_BOX_PIXELS for size in sizes):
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


def _off_screen(style: _Style) -> bool:
    shifts = style.lengths("text-indent", "margin", "margin-left", "margin-top", "translate")
    if style.keywords("position") - {"static"}:
        shifts += style.lengths("left", "top", "inset")
        shifts += [abs(size) for size in style.lengths("right", "bottom")]
    for name, sizes in style.functions("transform", 100):
        shifts += sizes if name.startswith("translate") else []
    return any(not OFF_SCREEN_BEFORE < shift < OFF_SCREEN_AFTER for shift in shifts)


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
    found = style.lengths("scale", "zoom", whole=1)
    for name, sizes in style.functions("transform", 1):
        if name.startswith("scale"):
            found += sizes
        elif name == "matrix" and len(sizes) == 6:
            found.append(abs(sizes[0] * sizes[3] - sizes[1] * sizes[2]) ** 0.5)
    return found
