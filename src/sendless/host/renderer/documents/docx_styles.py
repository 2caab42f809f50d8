"""The formatting that applies to a Word document's text, through its styles, and the colours behind it."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from sendless.host.renderer.documents.office_colours import (
    PICTURE,
    Backdrop,
    from_hex,
    is_legible,
    theme_colours,
)
from sendless.host.renderer.documents.office_zip import OfficeZip, attribute, is_on, switch
from sendless.host.renderer.html.appearance import BLACK, WHITE
from sendless.host.renderer.html.css_values import Colour

Properties = dict[str, Element]  # by tag

MAX_STYLE_DEPTH = 20

_THEME_NAMES = {
    "background1": "lt1",
    "light1": "lt1",
    "bg1": "lt1",
    "text1": "dk1",
    "dark1": "dk1",
    "tx1": "dk1",
}
_HIGHLIGHTS = {"white": frozenset([WHITE]), "black": frozenset([BLACK])}


def merged(elements: Iterable[Element | None]) -> Properties:
    """Later elements overrule earlier ones."""
    return {each.tag: each for element in elements if element is not None for each in element}


def value_of(properties: Properties, tag: str) -> str:
    return properties[tag].get("val", "") if tag in properties else ""


class Styles:
    def __init__(self, package: OfficeZip) -> None:
        root = package.tree(package.related(package.main, "styles"))
        self.theme = theme_colours(package)
        self.by_id = {each.get("styleId"): each for each in root.iterfind("style")}
        self.defaults = {
            each.get("type"): name for name, each in self.by_id.items() if is_on(each.get("default"))
        }
        self.base_run = merged([root.find("docDefaults/rPrDefault/rPr")])
        self._properties: dict[tuple[str, str | None, str], Properties] = {}

    def chain(self, kind: str, name: str | None) -> list[Element]:
        """A style after those that it is based on."""
        found: list[Element] = []
        name = name if name and name in self.by_id else self.defaults.get(kind)
        while name and name in self.by_id and len(found) < MAX_STYLE_DEPTH:
            found.insert(0, self.by_id[name])
            name = attribute(self.by_id[name], "basedOn")
        return found

    def properties(self, kind: str, name: str | None, tag: str) -> Properties:
        if (key := (kind, name, tag)) not in self._properties:
            self._properties[key] = merged(style.find(tag) for style in self.chain(kind, name))
        return self._properties[key]

    def is_visible(self, run: Properties, backdrop: Backdrop) -> bool:
        if switch(run.get("vanish")):
            return False
        backdrop = self.shading(run.get("shd")) or backdrop
        if (highlight := value_of(run, "highlight")) not in ("", "none"):
            backdrop = _HIGHLIGHTS.get(highlight, PICTURE)
        size = value_of(run, "sz") or "20"
        points = float(size[:-2]) if size.endswith("pt") else float(size) / 2
        points *= min(1, float(value_of(run, "w").rstrip("%") or 100) / 100)
        outlined = "textOutline" in run and run["textOutline"].find("solidFill") is not None
        if "textFill" in run and run["textFill"].find("noFill") is not None and not outlined:
            return False
        return is_legible(None if outlined else self._text_colour(run.get("color")), points, backdrop)

    def _text_colour(self, element: Element | None) -> Colour | None:
        if element is None:
            return None
        is_plain = "themeShade" not in element.attrib and "themeTint" not in element.attrib
        return (self._themed(element.get("themeColor", "")) if is_plain else None) or from_hex(
            element.get("val")
        )

    def _themed(self, name: str) -> Colour | None:
        return self.theme.get(_THEME_NAMES.get(name, name))

    def shading(self, element: Element | None) -> Backdrop:
        """Empty where what is behind shows through."""
        pattern = "nil" if element is None else element.get("val", "clear")
        if element is None or pattern == "nil":
            return frozenset()
        if pattern not in ("clear", "solid"):
            return PICTURE
        colour = (
            from_hex(element.get("fill")) if pattern == "clear" else from_hex(element.get("color")) or BLACK
        )
        return frozenset([colour] if colour else [])

    def table_shadings(self, name: str | None) -> Backdrop:
        """Every fill that a table style gives to some cell, such as those of the first row."""
        return frozenset().union(
            *(self.shading(shd) for style in self.chain("table", name) for shd in style.iter("shd"))
        )

    def fill(self, shape: Element) -> Backdrop:
        """The fill of a DrawingML or VML shape. Empty if it has none."""
        if (properties := shape.find("spPr")) is None:
            if shape.find("imagedata") is not None:
                return PICTURE
            colour = shape.get("fillcolor", "white").partition(" ")[0].replace("white", "ffffff")
            if shape.get("filled") in ("f", "false"):
                return frozenset()
            return frozenset([known]) if (known := from_hex(colour)) else PICTURE
        if properties.find("noFill") is not None:
            return frozenset()
        solid = properties.find("solidFill/*")
        if solid is not None and not len(solid):
            name = solid.get("val", "")
            return frozenset([known]) if (known := from_hex(name) or self._themed(name)) else PICTURE
        has_fill = any(each.tag.endswith("Fill") for each in properties)
        return (
            PICTURE
            if has_fill or attribute(shape, "style/fillRef", "idx") not in (None, "0")
            else frozenset()
        )

    def floating(self, element: Element) -> Backdrop:
        """The colours of the pictures and shapes within `element` that other text can lie on."""
        found: set[Colour] = set()
        for anchor in element.iter("anchor"):
            if anchor.find("wrapNone") is not None or is_on(anchor.get("behindDoc")):
                found |= PICTURE if anchor.find(".//blip") is not None else set()
                found.update(*map(self.fill, anchor.iter("wsp")))
        for shape in element.iterfind(".//r/pict/*[@style]"):
            is_watermark = shape.find("textpath") is not None
            if "position:absolute" in shape.attrib["style"] and not is_watermark:
                found |= self.fill(shape)
        return frozenset(found)
