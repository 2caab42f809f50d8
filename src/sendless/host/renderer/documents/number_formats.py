"""Shows a cell's value as its number format does. Dates are written year first, which no reader mistakes."""

import operator
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[+-]|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[([<>=]{1,2})(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_COLOURS = ("black", "white", "red", "green", "blue", "yellow", "magenta", "cyan")  # in the palette's order
_DIGITS = ("0", "#", "?")
_MAX_FORMAT_LENGTH = 255  # Excel's own limit
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


class Shown(NamedTuple):
    text: str
    palette_index: int | None = None  # of a colour that the format sets


class _Section(NamedTuple):
    tokens: list[str]
    codes: str  # the tokens that are not quoted or escaped, in lower case
    palette_index: int | None
    condition: re.Match[str] | None


def show(value: str | float, number_format: str, from_1904: bool) -> Shown:
    sections = _sections(number_format)
    if isinstance(value, str):
        if len(sections) < 4 and "@" not in sections[-1].codes:
            return Shown(value)
        tokens = sections[-1].tokens
        at = tokens.index("@") if "@" in tokens else None
        text = _literal(tokens) if at is None else _literal(tokens[:at]) + value + _literal(tokens[at + 1 :])
        return Shown(text.strip(), sections[-1].palette_index)
    section, value = _choose(sections, value)
    try:
        return Shown(_number(value, section, from_1904).strip(), section.palette_index)
    except (ArithmeticError, ValueError):  # no date or decimal has this value
        return Shown(_general(value), section.palette_index)


@lru_cache(1024)
def _sections(number_format: str) -> list[_Section]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format[:_MAX_FORMAT_LENGTH] or "General"):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    return [_section(tokens) for tokens in groups]


def _section(tokens: list[str]) -> _Section:
    kept, palette_index, condition = [], None, None
    for token in tokens:
        name = token[1:-1].lower()
        if not token.startswith("[") or re.fullmatch("h+|m+|s+", name):
            kept.append(token)
        elif name.startswith("$"):
            kept.append(f'"{token[2:-1].partition("-")[0]}"')
        elif name in _COLOURS:
            palette_index = _COLOURS.index(name) + 8
        elif numbered := re.fullmatch(r"color ?(\d+)", name):
            palette_index = int(numbered[1]) + 7
        else:
            condition = _CONDITION.fullmatch(token) or condition
    codes = "".join(token for token in kept if token[0] not in '"\\_*').lower()
    return _Section(kept, codes, palette_index, condition)


def _choose(sections: list[_Section], value: float) -> tuple[_Section, float]:
    if sections[0].condition:
        for section in sections:
            test = section.condition
            if not test or _COMPARISONS.get(test[1], operator.ne)(value, float(test[2])):
                return section, value
    elif value < 0 and len(sections) > 1 and "@" not in sections[1].codes:
        # A loss that only its colour marks would read as a gain.
        has_mark = _literal(sections[1].tokens) != _literal(sections[0].tokens)
        return sections[1], -value if has_mark else value
    elif value == 0 and len(sections) > 2 and "@" not in sections[2].codes:
        return sections[2], value
    return sections[0], value


def _literal(tokens: list[str]) -> str:
    def text(token: str) -> str:
        return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)

    return "".join(map(text, tokens))


def _general(value: float) -> str:
    return f"{value:.15g}"


def _number(value: float, section: _Section, from_1904: bool) -> str:
    tokens, codes = section.tokens, section.codes
    if codes == "general" and len(tokens) == 1:
        return _general(value)
    if "general" in codes or "@" in codes:
        return _literal([_general(value) if each.lower() in ("general", "@") else each for each in tokens])
    if re.search("[ymdhs]", codes):
        return _date(value, codes, from_1904)
    if not (places := [index for index, token in enumerate(tokens) if token in _DIGITS]):
        return _literal(tokens)
    if re.search(r"e[+-]|[#?]/", codes):  # exponents and fractions
        return _general(value)
    return _decimal(value, tokens, places, codes)


def _decimal(value: float, tokens: list[str], places: list[int], codes: str) -> str:
    point = tokens.index(".") if "." in tokens[: places[-1]] else places[-1] + 1
    whole_places = [index for index in places if index < point]
    fraction_places = [tokens[index] for index in places if index > point]
    thousands = re.search(r"[0#?](,+)(?![0#?,])", codes)
    shift = 2 * codes.count("%") - (3 * len(thousands[1]) if thousands else 0)
    number = Decimal(_general(value)).scaleb(shift)
    number = number.quantize(Decimal(1).scaleb(-len(fraction_places)), context=_ROUNDING)
    whole, _, fraction = f"{number.copy_abs():f}".partition(".")
    whole = whole.lstrip("0").zfill(sum(tokens[index] == "0" for index in whole_places))
    fraction = fraction.rstrip("0").ljust(fraction_places.count("0"), "0")
    out = ["" if token in (*_DIGITS, ",") else _literal([token]) for token in tokens]
    if fraction_places:
        out[point] = f".{fraction}" if fraction else ""
    if whole and re.search("[0#?],[0#?]", codes):
        whole = f"{int(whole):,}"
    else:  # other characters may stand between the digits, as in a telephone number
        for index in reversed(whole_places[1:]):
            whole, out[index] = whole[:-1], whole[-1:]
    first = min(places[0], point)
    out[first] = whole + out[first]
    return "-" * (number < 0) + "".join(out)


def _date(days: float, codes: str, from_1904: bool) -> str:
    seconds = round(days * 86400)
    if "[" in codes:  # a duration
        hours, rest = divmod(abs(seconds), 3600)
        return f"{'-' * (seconds < 0)}{hours}:{rest // 60:02}" + f":{rest % 60:02}" * ("s" in codes)
    # Excel counts 29 February 1900, which never was.
    epoch = "1904-01-01" if from_1904 else "1899-12-30" if days >= 60 else "1899-12-31"
    moment = datetime.fromisoformat(epoch) + timedelta(seconds=seconds)
    has_time = "h" in codes or "s" in codes
    day = moment.date().isoformat() if "d" in codes or "y" in codes or not has_time else ""
    time = moment.time().isoformat("seconds" if "s" in codes else "minutes") if has_time else ""
    return f"{day if 'd' in codes else day[:7]} {time}"
