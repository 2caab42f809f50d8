"""The values that an element's declarations give to each property.

Mail programs differ in the CSS that they honour. A declaration overrules another only if every program that
honours the other honours it too. So a property can have several values, and text is hidden if one hides it.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

from sendless.host.renderer.html.cascade import SCREEN_WIDTH, Declaration, Support, Token, without_whitespace
from sendless.host.renderer.html.css_values import (
    Colour,
    Variables,
    colour,
    keyword,
    length,
    resolve_variables,
)

T = TypeVar("T")

CSS_WIDE_KEYWORDS = frozenset(("inherit", "initial", "unset", "revert"))

# The names under which a shorthand and its parts compete.
_COMPETES_AS = {
    "background": ("background-color", "background-image"),
    "font": ("font-size",),
    "overflow": ("overflow-x", "overflow-y"),
    "text-decoration-line": ("text-decoration",),
    "list-style-type": ("list-style",),
}
_NO_LENGTH = CSS_WIDE_KEYWORDS | {"auto", "none", "fit-content", "max-content", "min-content"}
# A browser ignores a word that it does not know, so such a word must not overrule one that hides.
_KEYWORDS = _NO_LENGTH | {
    *("visible", "hidden", "collapse", "clip", "scroll", "static", "relative", "absolute", "fixed", "sticky"),
    *("left", "right", "row", "column", "column-reverse", "text", "border-box", "padding-box", "content-box"),
}
_DISPLAYS = CSS_WIDE_KEYWORDS | {
    *("none", "block", "inline", "inline-block", "flow-root", "list-item", "contents"),
    *("flex", "inline-flex", "grid", "inline-grid", "table", "inline-table", "table-row", "table-cell"),
    *("table-row-group", "table-header-group", "table-footer-group", "table-caption"),
}


class Style:
    def __init__(self, declarations: list[Declaration], em: float, inherited: Variables) -> None:
        own = {each.name: each.value for each in declarations if each.name.startswith("--")}
        self.variables = {**inherited, **own} if own else inherited
        self.em = em
        self._by_name: dict[str, list[Declaration]] = {}
        for each in declarations:
            for name in _COMPETES_AS.get(each.name) or (each.name,):
                self._by_name.setdefault(name, []).append(each)

    def values(self, name: str, parse: Callable[[list[Token]], T | None]) -> list[T]:
        """The valid values that a mail program might apply, with the highest precedence first."""
        if name not in self._by_name:
            return []
        found, needed = [], 0
        for each in reversed(self._by_name[name]):
            if (
                each.support < needed
                or (value := parse(resolve_variables(each.value, self.variables))) is None
            ):
                continue
            found.append(value)
            needed = 0 if each.support == Support.UNKNOWN else each.support + 1
        return found

    def last(self, name: str, parse: Callable[[list[Token]], T | None]) -> T | None:
        """The value that a browser would apply."""
        return next(iter(self.values(name, parse)), None) if name in self._by_name else None

    def keywords(self, *names: str) -> set[str]:
        return {word for name in names if name in self._by_name for word in self.values(name, _keyword)}

    def displays(self) -> list[str]:
        return self.values("display", _display)

    def lengths(self, *names: str, base: float = SCREEN_WIDTH) -> list[float]:
        def parse(tokens: list[Token]) -> list[float] | None:
            return self.to_pixels(tokens, base) or ([] if keyword(tokens) in _NO_LENGTH else None)

        return [
            size
            for name in names
            if name in self._by_name
            for sizes in self.values(name, parse)
            for size in sizes
        ]

    def to_pixels(self, tokens: list[Token], base: float) -> list[float]:
        return [size for token in tokens if (size := length(token, self.em, base)) is not None]

    def functions(self, name: str, base: float) -> Iterator[tuple[str, list[float]]]:
        for tokens in self.values(name, _functions):
            for token in tokens:
                yield token.lower_name, self.to_pixels(without_whitespace(token.arguments), base)

    def colour(self, name: str, current: Colour) -> Colour | None:
        return self.last(
            name,
            lambda tokens: current if keyword(tokens) in ("inherit", "unset") else colour(tokens, current),
        )


def _keyword(tokens: list[Token]) -> str | None:
    word = keyword(tokens)
    return word if word in _KEYWORDS else None


def _display(tokens: list[Token]) -> str | None:
    word = keyword(tokens)
    return word if len(tokens) == 1 and word in _DISPLAYS else None


def _functions(tokens: list[Token]) -> list[Token] | None:
    found = [token for token in tokens if token.type == "function"]
    return found if found or keyword(tokens) in _NO_LENGTH else None
