"""Parses lengths, colours and pictures from tokens. Each parser returns None for a value of another type."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tinycss2.color4 import parse_color

from sendless.host.renderer.html.cascade import SCREEN_WIDTH, Token, split_at_commas, without_whitespace

Variables = Mapping[str, list[Token]]

_PIXELS = {"px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945, "rem": 16}
_PIXELS |= dict.fromkeys(("vw", "vh", "vmin", "vmax"), SCREEN_WIDTH / 100)
_EMS = {"em": 1, "lh": 1.2, "ex": 0.5, "ch": 0.5}
_MAX_VARIABLE_DEPTH = 8
_LOADABLE = re.compile(r"\s*(?:https?:|//|cid:|data:image/)", re.IGNORECASE)


class Colour(NamedTuple):
    red: float
    green: float
    blue: float
    alpha: float = 1

    def over(self, background: "Colour", opacity: float = 1) -> "Colour":
        alpha = self.alpha * opacity
        return Colour(
            *(front * alpha + back * (1 - alpha) for front, back in zip(self[:3], background, strict=False))
        )

    def contrast(self, other: "Colour") -> float:
        """The ratio of WCAG 2: 1 for the same lightness, 21 for black on white."""
        darker, lighter = sorted((self._luminance(), other._luminance()))
        return (lighter + 0.05) / (darker + 0.05)

    def _luminance(self) -> float:
        red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in self[:3])
        return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def keyword(tokens: list[Token]) -> str | None:
    return tokens[0].lower_value if tokens and tokens[0].type == "ident" else None


def resolve_variables(tokens: list[Token], variables: Variables, depth: int = 0) -> list[Token]:
    """Tokens with each var() among them replaced by its value."""
    result = []
    for token in tokens:
        if token.type == "function" and token.lower_name == "var" and depth < _MAX_VARIABLE_DEPTH:
            name, *fallback = split_at_commas(without_whitespace(token.arguments))
            value = variables.get(keyword(name) or "", fallback[0] if fallback else [])
            result += resolve_variables(value, variables, depth + 1)
        else:
            result.append(token)
    return result


def length(token: Token, em: float, base: float) -> float | None:
    """In pixels, where 100% is `base`. Mail has no doctype, so a bare number is pixels too."""
    match token.type:
        case "number":
            return float(token.value)
        case "percentage":
            return float(token.value * base / 100)
        case "dimension" if token.lower_unit in _PIXELS:
            return float(token.value * _PIXELS[token.lower_unit])
        case "dimension" if token.lower_unit in _EMS:
            return float(token.value * _EMS[token.lower_unit] * em)
        case "() block":
            return _sum(without_whitespace(token.content), em, base)
        case "function" if token.lower_name in ("calc", "min", "max", "clamp"):
            sums = [_sum(part, em, base) for part in split_at_commas(without_whitespace(token.arguments))]
            known = sorted(each for each in sums if each is not None)
            index = {"max": -1, "clamp": len(known) // 2}.get(token.lower_name, 0)
            return known[index] if len(known) == len(sums) else None
    return None


def _sum(tokens: list[Token], em: float, base: float) -> float | None:
    terms: list[float] = []
    for operator, operand in zip(["+", *tokens[1::2]], tokens[::2], strict=False):
        value = length(operand, em, base)
        if value is None:
            return None
        if operator in ("+", "-"):
            terms.append(value if operator == "+" else -value)
        elif operator == "*":
            terms[-1] *= value
        elif operator == "/" and value:
            terms[-1] /= value
        else:
            return None
    return sum(terms) if terms else None


def colour(tokens: list[Token], current: Colour) -> Colour | None:
    """The first colour in a value."""
    for token in tokens:
        try:
            parsed = parse_color(token)
        except (IndexError, ValueError, ArithmeticError):  # tinycss2, on a function with odd arguments
            continue
        if parsed == "currentcolor":
            return current
        if parsed is not None:
            red, green, blue = (min(max(channel, 0), 1) for channel in _channels(parsed))
            return Colour(red, green, blue, parsed.alpha)
    return None


def gradient_stops(tokens: list[Token], current: Colour) -> list[Colour]:
    gradients = (each for each in tokens if each.type == "function" and each.lower_name.endswith("gradient"))
    return [stop for each in gradients for token in each.arguments if (stop := colour([token], current))]


def url(token: Token) -> str | None:
    if token.type == "function" and token.lower_name == "url":
        return "".join(each.value for each in token.arguments if each.type == "string")
    return token.value if token.type == "url" else None


def has_picture(tokens: list[Token]) -> bool:
    """Mail has no base address, so a relative URL loads nothing."""
    return any(_LOADABLE.match(url(token) or "") for token in tokens)


def _channels(parsed: Token) -> list[float]:
    if parsed.space in ("hsl", "hwb"):
        parsed = parsed.to("srgb")
    first, second, third = (coordinate or 0 for coordinate in parsed.coordinates)
    # Contrast depends on lightness alone, so a grey can stand for a colour that tinycss2 cannot convert.
    if parsed.space in ("lab", "lch"):
        return [first / 100] * 3
    if parsed.space in ("oklab", "oklch"):
        return [first] * 3
    return [first, second, third]
