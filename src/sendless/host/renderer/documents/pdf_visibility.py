"""Finds the characters of a PDF page that a person would see.

The page is drawn with and without its text, and a character is seen if that changes its box. This one test
covers colour, transparency, render modes, clipping, layers and shapes on top. Texts that overlap are drawn in
separate passes, so that one cannot be taken for the other.
"""

import math
from collections import defaultdict
from ctypes import c_uint
from itertools import groupby

import pypdfium2 as pdfium
from PIL import Image, ImageChops
from pypdfium2 import raw

from sendless.host.renderer.documents.pdf_page import Box, Character, Handle, Run
from sendless.host.renderer.html.appearance import BLACK, MIN_CONTRAST, MIN_FONT_PIXELS
from sendless.host.renderer.html.css_values import Colour

MAX_PASSES = 16  # text under this many other texts counts as hidden
MAX_PIXELS = 4_000_000
PIXELS_PER_POINT = 1.5

_MIN_POINTS = MIN_FONT_PIXELS * 3 / 4
_GREYS = [Colour(*[level / 255] * 3) for level in range(256)]
# On a logarithmic scale, the contrast of two greys is their difference.
_LIGHTNESS = [round(255 * math.log(grey.contrast(BLACK), 21)) for grey in _GREYS]
_MIN_DIFFERENCE = 255 * math.log(MIN_CONTRAST, 21)
_DIFFERS = [int(difference >= _MIN_DIFFERENCE) for difference in range(256)]
_LAST_BUILT_IN_LETTER = "\u017f"

Pixels = tuple[int, int, int, int]  # left, top, right and bottom


class _Canvas:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.page = page
        self.left, bottom, right, self.top = page.get_bbox()
        width, height = max(1, right - self.left), max(1, self.top - bottom)
        self.scale = min(PIXELS_PER_POINT, math.sqrt(MAX_PIXELS / width / height), 2**14 / max(width, height))
        self.background = self.draw()
        self.width, self.height = self.background.size

    def draw(self) -> Image.Image:
        unrotated = -self.page.get_rotation() % 360
        bitmap = self.page.render(
            self.scale, unrotated, grayscale=True, draw_annots=False, may_draw_forms=False
        )
        image: Image.Image = bitmap.to_pil().point(_LIGHTNESS)
        bitmap.close()
        return image

    def changes(self, runs: list[Run]) -> bytes:
        """A byte for each pixel: 1 where drawing the runs makes a difference that a person would see."""
        _set_active([run.handle for run in runs], True)
        image = self.draw()
        _set_active([run.handle for run in runs], False)
        return ImageChops.difference(image, self.background).point(_DIFFERS).tobytes()

    def pixels(self, box: Box) -> Pixels | None:
        left, right = (box[0] - self.left) * self.scale, (box[2] - self.left) * self.scale
        top, bottom = (self.top - box[3]) * self.scale, (self.top - box[1]) * self.scale
        if 0 <= left <= right < self.width - 1 and 0 <= top <= bottom < self.height - 1:
            return int(left), int(top), int(right) + 1, int(bottom) + 1
        if not (right > 0 and left < self.width and bottom > 0 and top < self.height):
            return None
        right, bottom = min(right + 1, self.width), min(bottom + 1, self.height)
        return int(max(left, 0)), int(max(top, 0)), int(right), int(bottom)

    def changed(self, changes: bytes, area: Pixels) -> bool:
        left, top, right, bottom = area
        for row in range(top * self.width, bottom * self.width, self.width):
            if 1 in changes[row + left : row + right]:
                return True
        return False


def split_by_visibility(
    page: pdfium.PdfPage, texts: list[Handle], characters: list[Character]
) -> tuple[list[Character], list[Character]]:
    """The seen characters with all white space, and the hidden ones. It switches the page's text off."""
    boxes: dict[Run, dict[int, Box]] = defaultdict(dict)
    for index, (_, box, run) in enumerate(characters):
        if run and box:
            boxes[run][index] = box
    legible = {run: own for run, own in boxes.items() if _may_be_legible(run, own)}
    _set_active(texts, False)
    inked = _inked(_Canvas(page), legible, characters) if legible else set()
    seen: list[Character] = []
    hidden: list[Character] = []
    for is_space, group in groupby(enumerate(characters), lambda each: each[1].box is None):
        word = list(group)
        missing = [each for index, each in word if index not in inked]
        if is_space or not missing or _is_only_faint(missing, {each.run for i, each in word if i in inked}):
            seen += (each for _, each in word)
        else:
            seen += (each for index, each in word if index in inked)
            hidden += missing
    return seen, hidden


def _is_only_faint(missing: list[Character], seen_runs: set[Run | None]) -> bool:
    """At this resolution, the thin strokes of a word in a pale colour can fall short of the contrast."""
    return all(each.run in seen_runs and (each.text in "ijlI" or not each.text.isalnum()) for each in missing)


def _set_active(handles: list[Handle], active: bool) -> None:
    for handle in handles:
        raw.FPDFPageObj_SetIsActive(handle, active)


def _may_be_legible(run: Run, boxes: dict[int, Box]) -> bool:
    if raw.FPDFTextObj_GetTextRenderMode(run.handle) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
        return False
    # A Type 3 font has a scale of its own, so its glyphs can be larger than its size says.
    return run.size >= _MIN_POINTS or any(top - bottom >= _MIN_POINTS for _, bottom, _, top in boxes.values())


def _inked(canvas: _Canvas, boxes: dict[Run, dict[int, Box]], characters: list[Character]) -> set[int]:
    areas = {
        run: {index: area for index, box in own.items() if (area := canvas.pixels(box))}
        for run, own in boxes.items()
    }
    inked = set()
    for runs in _passes(areas, canvas.height):
        changes = canvas.changes(runs)
        for run in runs:
            for index, area in areas[run].items():
                if canvas.changed(changes, area) or _seen_undrawn(canvas, run, characters[index].text, area):
                    inked.add(index)
    return inked


def _passes(areas: dict[Run, dict[int, Pixels]], height: int) -> list[list[Run]]:
    """Groups of runs that do not overlap. Each row of pixels in use is an integer, with a bit for a pixel."""
    passes: list[tuple[list[Run], list[int]]] = [([], [0] * height) for _ in range(MAX_PASSES)]
    for run, own in areas.items():
        if not own:
            continue
        lefts, tops, rights, bottoms = zip(*own.values(), strict=True)
        bits, rows = (1 << max(rights)) - (1 << min(lefts)), slice(min(tops), max(bottoms))
        for runs, used in passes:
            if not any(row & bits for row in used[rows]):
                runs.append(run)
                used[rows] = [row | bits for row in used[rows]]
                break
    return [runs for runs, _ in passes if runs]


def _seen_undrawn(canvas: _Canvas, run: Run, text: str, area: Pixels) -> bool:
    """Whether a character that drew nothing here is seen all the same."""
    is_stencil = raw.FPDFTextObj_GetTextRenderMode(run.handle) == raw.FPDF_TEXTRENDERMODE_CLIP
    # The reader's computer has fonts, such as Japanese ones, that a host lacks.
    lacks_font = text > _LAST_BUILT_IN_LETTER and not raw.FPDFFont_GetIsEmbedded(
        raw.FPDFTextObj_GetFont(run.handle)
    )
    if not (is_stencil or lacks_font):
        return False
    behind = canvas.background.crop(area).tobytes()
    if is_stencil:  # a gradient or a picture is painted through the letters
        return max(behind) - min(behind) >= _MIN_DIFFERENCE
    channels = [c_uint() for _ in range(4)]
    raw.FPDFPageObj_GetFillColor(run.handle, *channels)
    paper = _GREYS[min(range(256), key=lambda grey: abs(_LIGHTNESS[grey] - behind[len(behind) // 2]))]
    return Colour(*(each.value / 255 for each in channels)).over(paper).contrast(paper) >= MIN_CONTRAST
