"""The colours of Office files, and whether text in them can be seen."""

import colorsys
import re
from functools import lru_cache

from sendless.host.renderer.documents.office_zip import OfficeZip
from sendless.host.renderer.html.appearance import BLACK, MIN_CONTRAST, MIN_FONT_PIXELS, WHITE
from sendless.host.renderer.html.css_values import Colour

Backdrop = frozenset[Colour]  # the colours that may be behind a text

PAPER: Backdrop = frozenset([WHITE])
PICTURE: Backdrop = frozenset([BLACK, WHITE])  # every colour can be seen on one of these


def from_hex(value: str | None) -> Colour | None:
    """Office ignores the alpha that may come first."""
    if not (match := re.fullmatch(r"#?(?:[0-9a-f]{2})?([0-9a-f]{6})", value or "", re.IGNORECASE)):
        return None
    return Colour(*(channel / 255 for channel in bytes.fromhex(match[1])))


def tinted(colour: Colour, tint: float) -> Colour:
    """From black at -1 to white at 1."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*colour[:3])
    lightness += max(-1, min(tint, 1)) * (lightness if tint < 0 else 1 - lightness)
    return Colour(*colorsys.hls_to_rgb(hue, lightness, saturation))


def theme_colours(package: OfficeZip) -> dict[str, Colour]:
    found = {"lt1": WHITE, "dk1": BLACK}
    for each in package.tree(package.related(package.main, "theme")).iterfind("themeElements/clrScheme/*"):
        if len(each) and (colour := from_hex(each[0].get("lastClr") or each[0].get("val"))):
            found[each.tag] = colour
    return found


@lru_cache(1024)
def is_legible(colour: Colour | None, points: float, backdrop: Backdrop) -> bool:
    """No colour means one that the program picks to suit the backdrop."""
    stands_out = colour is None or any(colour.contrast(behind) >= MIN_CONTRAST for behind in backdrop)
    return stands_out and points * 4 / 3 >= MIN_FONT_PIXELS
