import random
from io import BytesIO

import pytest
from PIL import Image

from sendless.host.renderer.documents.read import read_picture
from sendless.host.renderer.documents.result import Reason, Unreadable
from tests.host.renderer.documents.files import encoded, locked_pdf, pdf, png, png_claiming, read

RED = Image.new("RGB", (40, 30), "red")


def shown(data, page=1):
    picture = read_picture(data, page)
    image = Image.open(BytesIO(picture.data))
    assert (image.get_format_mimetype(), image.size) == (picture.mime_type, (picture.width, picture.height))
    return image


@pytest.mark.parametrize("form", ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"])
def test_each_format_is_shown(form):
    data = encoded(RED, form)
    assert read(data) == ("picture", "", False, False, 1, (1,))
    assert shown(data).getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=5)


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010E: "secret"})
    image = shown(encoded(RED, "JPEG", exif=exif, comment="secret", icc_profile=b"secret"))
    assert (image.size, image.info) == ((30, 40), {})


def test_what_is_transparent_becomes_white():
    assert shown(encoded(Image.new("RGBA", (4, 4), (255, 0, 0, 0)), "PNG")).getpixel((0, 0)) == (
        255,
        255,
        255,
    )


def test_sixteen_bit_grey_keeps_its_shade():
    assert shown(encoded(Image.new("I;16", (4, 4), 257 * 100), "PNG")).getpixel((0, 0)) == 100


def test_a_large_picture_is_scaled_down():
    assert shown(encoded(Image.new("L", (6400, 1600)), "JPEG")).size == (1568, 392)


def test_noise_still_fits_in_a_megabyte():
    noise = Image.frombytes("L", (1568, 1568), random.Random(0).randbytes(1568**2))
    assert len(read_picture(encoded(noise, "BMP"), 1).data) <= 1_000_000


def test_a_tiffs_frames_are_pages():
    data = encoded(RED, "TIFF", save_all=True, append_images=[Image.new("1", (7, 9))])
    assert (read(data).pages, shown(data, 2).size) == (2, (7, 9))


def test_a_pdf_page_is_drawn():
    image = shown(pdf("", "1 0 0 rg 0 0 612 792 re f"), 2)
    assert (image.height, image.getpixel((9, 9))) == (1568, (255, 0, 0))


REFUSALS = {
    "page 2 of 1": (png(), 2, Reason.NO_SUCH_PAGE),
    "page 0": (pdf(""), 0, Reason.NO_SUCH_PAGE),
    "bomb": (png_claiming(8000, 8000), 1, Reason.TOO_MANY_PIXELS),
    "huge bomb": (png_claiming(100_000, 100_000), 1, Reason.TOO_MANY_PIXELS),
    "cut short": (png()[:50], 1, Reason.BROKEN),
    "locked": (locked_pdf(), 1, Reason.LOCKED),
    "EPS": (encoded(RED, "EPS"), 1, Reason.UNSUPPORTED),
    "text": (b"Hello", 1, Reason.NOT_A_PICTURE),
}


@pytest.mark.parametrize(("data", "page", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_gives_its_reason(data, page, reason):
    with pytest.raises(Unreadable) as refusal:
        read_picture(data, page)
    assert refusal.value.reason is reason
