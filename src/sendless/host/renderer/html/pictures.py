"""Which pictures a person would notice, and how much of their alternative text is passed on.

That text is not normally seen, so it is bounded for each picture and for the whole message.
"""

import re
from typing import NamedTuple

from sendless.host.renderer.html.nodes import integer
from sendless.host.renderer.html.walk import Element

IMAGE = "[image]"
MAX_ALT_LENGTH = 100
MAX_TOTAL_ALT_LENGTH = 600
MIN_PICTURE_PIXELS = 6

_WORD = re.compile(r"\w")
_SPACER_URL = re.compile(
    r"/(?:spacer|pixel|beacon|blank|clear|transparent|1x1|open|track)(?:\.\w+)?(?:\?|\Z)", re.IGNORECASE
)
_ROUND_BRACKETS = str.maketrans("[]", "()")


class Picture(NamedTuple):
    is_noticeable: bool = False
    text: str = ""  # its mark or its emoji; empty for decoration
    alt: str = ""  # as far as `text` has it
    unseen: str = ""  # all of the alternative text, if `text` does not have all of it


class Pictures:
    def __init__(self) -> None:
        self._room = MAX_TOTAL_ALT_LENGTH

    def describe(self, image: Element) -> Picture:
        alt = " ".join((image.attributes.get("alt") or "").split())
        if alt and not _WORD.search(alt) and image.style.legible:  # some mail programs write emoji this way
            return Picture(True, alt, alt)
        if not _is_noticeable(image, alt):
            return Picture(unseen=alt)
        if not _WORD.search(alt):
            return Picture(True, "" if "alt" in image.attributes else IMAGE, unseen=alt)
        shown = alt if len(alt) <= MAX_ALT_LENGTH else f"{alt[: MAX_ALT_LENGTH - 1]}…"
        if len(shown) > self._room:
            return Picture(True, IMAGE, unseen=alt)
        self._room -= len(shown)
        return Picture(
            True, f"[image: {shown.translate(_ROUND_BRACKETS)}]", shown, "" if shown == alt else alt
        )


def _is_noticeable(image: Element, alt: str) -> bool:
    attributes = image.attributes
    source = (attributes.get("src") or attributes.get("srcset") or "").strip()
    sizes = [] if image.box.size is None else [image.box.size]
    for name in ("width", "height"):
        if "%" not in (attributes.get(name) or "") and (size := integer(attributes, name, -1)) >= 0:
            sizes.append(size)
    if not source or not image.style.shows_pictures or any(size < MIN_PICTURE_PIXELS for size in sizes):
        return False
    return bool(alt) or not _SPACER_URL.search(source)
