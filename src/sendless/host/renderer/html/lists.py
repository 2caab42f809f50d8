"""The number, letter or bullet before each item of a list."""

from string import ascii_lowercase

from sendless.host.renderer.html.nodes import integer
from sendless.host.renderer.html.walk import Document, Element

_BULLETS = ("disc", "circle", "square", "disclosure-open", "disclosure-closed")
_GREEK = "αβγδεζηθικλμνξοπρστυφχψω"
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class Numbering:
    def __init__(self, document: Document, element: Element) -> None:
        first, self._step = 1, 1
        if element.tag == "ol" and "reversed" in element.attributes:
            items = (document.element(node, element) for node in element.node.iter() if node.tag == "li")
            first, self._step = sum(not item.style.hidden_subtree for item in items), -1
        self._next = integer(element.attributes, "start", first)

    def marker(self, item: Element) -> str:
        number = integer(item.attributes, "value", self._next)
        self._next = number + self._step
        return marker(item.style.list_style, number)


def marker(list_style: str, number: int) -> str:
    if list_style == "none":
        return ""
    if list_style in _BULLETS:
        return "- "
    case, _, system = list_style.partition("-")
    if system in ("alpha", "latin", "greek") and number > 0:
        label = _letters(number, _GREEK if system == "greek" else ascii_lowercase)
    elif system == "roman" and 0 < number < 4000:
        label = _roman(number)
    else:
        label = f"{number:02}" if system == "leading-zero" else str(number)
    return f"{label.upper() if case == 'upper' else label}. "


def _letters(number: int, alphabet: str) -> str:
    label = ""
    while number:
        number, index = divmod(number - 1, len(alphabet))
        label = alphabet[index] + label
    return label


def _roman(number: int) -> str:
    label = ""
    for letters, value in _ROMAN.items():
        count, number = divmod(number, value)
        label += letters * count
    return label
