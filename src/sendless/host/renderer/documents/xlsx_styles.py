"""The number formats, fonts and fills of an .xlsx file's cells."""

from xml.etree.ElementTree import Element

from xlrd.formatting import excel_default_palette_b8, std_format_strings

from sendless.host.renderer.documents.office_colours import (
    PAPER,
    PICTURE,
    Backdrop,
    from_hex,
    theme_colours,
    tinted,
)
from sendless.host.renderer.documents.office_zip import OfficeZip, attribute, switch
from sendless.host.renderer.documents.sheets import Font, Style
from sendless.host.renderer.html.appearance import BLACK, WHITE
from sendless.host.renderer.html.css_values import Colour

_THEME_ORDER = ("lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7)), "hlink", "folHlink")
# East Asian versions of Excel build in further formats for dates.
_BUILT_IN = {**dict.fromkeys((*range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"), **std_format_strings}


class Styles:
    def __init__(self, package: OfficeZip) -> None:
        root = package.tree(package.related(package.main, "styles"))
        theme = theme_colours(package)
        self.theme = {str(index): theme.get(name) for index, name in enumerate(_THEME_ORDER)}
        usual = [Colour(*(channel / 255 for channel in rgb)) for rgb in excel_default_palette_b8]
        own = [from_hex(each.get("rgb")) or BLACK for each in root.iterfind("colors/indexedColors/*")]
        self.palette = dict(enumerate([*usual[:8], *usual, BLACK, WHITE])) | dict(enumerate(own[:64]))
        formats = {str(number): code for number, code in _BUILT_IN.items()}
        formats |= {
            each.get("numFmtId", ""): each.get("formatCode", "") for each in root.iterfind("numFmts/*")
        }
        fonts = {str(index): self.font(each) for index, each in enumerate(root.iterfind("fonts/*"))}
        fills = {str(index): self._fill(each) for index, each in enumerate(root.iterfind("fills/*"))}
        fills["0"] = PAPER  # Excel ignores what the file says of the first fill
        self.by_index = {
            str(index): Style(
                formats.get(each.get("numFmtId", "0"), ""),
                fonts.get(each.get("fontId", "0")) or Font(),
                fills.get(each.get("fillId", "0"), PAPER),
            )
            for index, each in enumerate(root.iterfind("cellXfs/*"))
        }

    def font(self, element: Element | None) -> Font | None:
        if element is None:
            return None
        colour = self._colour(element.find("color"), BLACK)
        return Font(colour, float(attribute(element, "sz") or 11), switch(element.find("strike")))

    def _fill(self, element: Element) -> Backdrop:
        pattern = attribute(element, "patternFill", "patternType") or "none"
        if pattern == "solid" and (colour := self._colour(element.find("patternFill/fgColor"), None)):
            return frozenset([colour])
        return PAPER if pattern == "none" and element.find("gradientFill") is None else PICTURE

    def _colour(self, element: Element | None, automatic: Colour | None) -> Colour | None:
        if element is None:
            return automatic
        if "theme" in element.attrib:
            colour = self.theme.get(element.attrib["theme"])
        else:
            colour = from_hex(element.get("rgb")) or self.palette.get(
                int(element.get("indexed", -1)), automatic
            )
        return colour and tinted(colour, float(element.get("tint", 0)))
