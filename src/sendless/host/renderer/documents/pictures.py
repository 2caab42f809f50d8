"""Decodes a picture and encodes it anew, so that nothing but its pixels gets through."""

from contextlib import suppress
from io import BytesIO

from PIL import Image, ImageOps

from sendless.host.renderer.documents.result import (
    MAX_JPEG_PIXELS,
    MAX_PIXELS,
    MAX_WEBP_PIXELS,
    Picture,
    Reason,
    Unreadable,
)

MAX_SIDE = 1568
MAX_PICTURE_BYTES = 1_000_000
MAX_FRAMES = 1000

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
# MPO is Pillow's name for a JPEG in which a phone stored a second picture.
_MAX_PIXELS = {"JPEG": MAX_JPEG_PIXELS, "MPO": MAX_JPEG_PIXELS, "WEBP": MAX_WEBP_PIXELS}

Image.MAX_IMAGE_PIXELS = MAX_JPEG_PIXELS


def _open(data: bytes) -> Image.Image:
    try:
        return _within_limit(Image.open(BytesIO(data), formats=_FORMATS))
    except Image.DecompressionBombError:
        raise Unreadable(Reason.TOO_MANY_PIXELS) from None


def _within_limit(image: Image.Image) -> Image.Image:
    if image.width * image.height > _MAX_PIXELS.get(image.format or "", MAX_PIXELS):
        raise Unreadable(Reason.TOO_MANY_PIXELS)
    return image


def count_pages(data: bytes) -> int:
    """Only a TIFF's frames are pages. An animation counts as its first frame."""
    image, pages = _open(data), 1
    with suppress(EOFError):
        while image.format == "TIFF" and pages < MAX_FRAMES:
            image.seek(pages)
            pages += 1
    return pages


def decode_page(data: bytes, page: int) -> Image.Image:
    if not 1 <= page <= count_pages(data):
        raise Unreadable(Reason.NO_SUCH_PAGE)
    image = _open(data)
    image.seek(page - 1)
    shrink = max(1, max(_within_limit(image).size) / MAX_SIDE)
    image.draft(None, (max(1, int(image.width / shrink)), max(1, int(image.height / shrink))))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):  # converting would clip all but the darkest greys to white
        image = image.convert("I").point(lambda value: value / 257)
    if image.has_transparency_data:
        front = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", front.size, "white")
        image.paste(front, mask=front)
    mode = "L" if image.mode in ("1", "L", "I", "F") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def encode(image: Image.Image) -> Picture:
    """PNG keeps small print sharp, so JPEG is only for what is too large as a PNG."""
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    pixels = Image.frombytes(image.mode, image.size, image.tobytes())
    for name, quality in (("png", 0), ("jpeg", 85), ("jpeg", 60), ("jpeg", 30), ("jpeg", 10)):
        pixels.save(out := BytesIO(), name, quality=quality)
        if out.tell() <= MAX_PICTURE_BYTES:
            break
    return Picture(f"image/{name}", out.getvalue(), *pixels.size)
