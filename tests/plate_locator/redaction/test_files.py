import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageSequence
from PIL.ExifTags import IFD, Base
from PIL.JpegImagePlugin import get_sampling
from PIL.PngImagePlugin import PngInfo

from plate_locator import ImageError, ImageTooLargeError, OptionError, Redactor, encode
from plate_locator.imaging.pages import PageLimits
from tests.support import TWO_CARS

HEIC = Path(__file__).parents[1] / "imaging/two-cars-turned.heic"
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
CAR = Image.open(TWO_CARS).crop((800, 400, 1120, 640))
PLATE = (92, 114, 242, 144)
SHIFTS = (0, 30, 60)
FRAMES = [CAR.rotate(0, translate=(0, shift)) for shift in SHIFTS]


@pytest.fixture(scope="module")
def redactor(locator):
    return Redactor(locator)


def encode_image(image, name, more=(), **options):
    several = {"save_all": True, "append_images": [each.copy() for each in more]} if more else {}
    image.copy().save(file := io.BytesIO(), name, **several, **options)
    return file.getvalue()


def open_image(file):
    return Image.open(io.BytesIO(file.data))


def is_masked(image, shift=0):
    plate = np.asarray(image.crop(np.add(PLATE, (0, shift) * 2).tolist()).convert("RGB"))
    return plate.std() < 3 and abs(plate.mean() - 96) < 8


def make_private_exif():
    exif = Image.Exif()
    exif[Base.Artist] = "secret"
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2020:01:02 03:04:05", Base.MakerNote: b"secret"}
    exif[IFD.GPSInfo] = {1: "N", 2: (51.0, 30.0, 0.0)}
    return exif.tobytes()


@pytest.mark.parametrize("name", ["TIFF", "GIF", "WEBP", "PNG", "AVIF", "MPO"])
def test_every_page_is_redacted_and_kept(redactor, locator, name):
    is_animated = name not in ("TIFF", "MPO")
    timing = {"duration": [50, 120, 300], "loop": 3} if is_animated else {}
    data = encode_image(FRAMES[0], name, FRAMES[1:], **timing)
    image, durations = open_image(file := redactor.file(data)), []
    assert (image.format, image.n_frames, len(file.results)) == (name, 3, 3)
    for frame, shift in zip(ImageSequence.Iterator(image), SHIFTS, strict=True):
        assert is_masked(frame, shift)
        durations.append(frame.info.get("duration"))
    assert durations == timing.get("duration", [None] * 3)
    assert image.info.get("loop") == (3 if name in ("GIF", "WEBP", "PNG") else None)
    with pytest.raises(ImageError, match="several pages"):
        locator.redact(data)


def test_apngs_poster_is_redacted_too(redactor):
    image = open_image(
        redactor.file(encode_image(CAR, "PNG", FRAMES[1:], default_image=True, duration=80))
    )
    assert image.info["default_image"]
    assert list(map(is_masked, ImageSequence.Iterator(image), SHIFTS, strict=True)) == [True] * 3


def test_tiff_pages_keep_their_modes_and_previews_are_dropped(redactor):
    preview, rotated = CAR.resize((160, 120)), CAR.rotate(90, expand=True)
    pages = [CAR.convert("L"), preview, CAR.convert("CMYK"), rotated, CAR.convert("1")]
    preview.encoderinfo = {"tiffinfo": {Base.NewSubfileType: 1}}
    rotated.encoderinfo = {"tiffinfo": {Base.Orientation: 6}}
    CAR.copy().save(file := io.BytesIO(), "TIFF", save_all=True, append_images=pages)
    image = open_image(redactor.file(file.getvalue()))
    kept = [(page.mode, page.size, is_masked(page)) for page in ImageSequence.Iterator(image)]
    assert kept[:4] == [(mode, CAR.size, True) for mode in ("RGB", "L", "CMYK", "RGB")]
    assert len(kept) == 5


def test_pages_that_cannot_all_be_kept_are_rejected(redactor):
    data = encode_image(FRAMES[0], "GIF", FRAMES[1:])
    with pytest.raises(ImageError, match="3 pages cannot be kept as JPEG"):
        redactor.file(data, "jpg")
    for limits in (PageLimits(count=2), PageLimits(pixels=200_000)):
        with pytest.raises(ImageTooLargeError, match="pages or frames"):
            redactor.file(data, limits=limits)
    with pytest.raises(OptionError, match="format"):
        redactor.file(data, "pdf")


@pytest.mark.parametrize("name", ["TIFF", "GIF", "PNG", "MPO"])
def test_truncated_last_page_is_rejected(redactor, name):
    with pytest.raises(ImageError, match="truncated or damaged"):
        redactor.file(encode_image(FRAMES[0], name, FRAMES[1:])[:-3000])


@pytest.mark.parametrize("aid", ["preview", "grey gain map", "colour gain map"])
def test_jpeg_auxiliary_images_and_trailer_are_dropped(redactor, aid):
    second = CAR.resize((160, 120)) if aid == "preview" else CAR.convert("L")
    if aid == "colour gain map":
        second = CAR.copy()
        second.encoderinfo = {"xmp": b'<rdf:Description hdrgm:Version="1.0"/>'}
    CAR.copy().save(file := io.BytesIO(), "MPO", save_all=True, append_images=[second])
    data = redactor.file(file.getvalue() + b"\0\0\0\x18ftypmp42 a moving picture").data
    assert (data.count(b"\xff\xd8\xff"), data[-2:]) == (1, b"\xff\xd9")


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_colours_are_kept_and_the_location_only_when_asked(locator, name):
    xmp = b'<x:xmpmeta GPano:ProjectionType="equirectangular" xmpGImg:image="secret"/>'
    data = encode_image(
        CAR, name, icc_profile=ICC, exif=make_private_exif(), xmp=xmp, comment="secret"
    )
    bare, located = (Redactor(locator, keep_location=keep).file(data) for keep in (False, True))
    for file in (bare, located):
        image = open_image(file)
        assert (image.format, image.info["icc_profile"], is_masked(image)) == (name, ICC, True)
        assert b"secret" not in file.data
    assert not open_image(bare).getexif().get_ifd(IFD.GPSInfo)
    assert b"2020:01" not in bare.data
    assert b"GPano" not in bare.data
    exif = open_image(located).getexif()
    assert exif.get_ifd(IFD.GPSInfo)[2] == (51, 30, 0)
    assert exif.get_ifd(IFD.Exif) == {Base.DateTimeOriginal: "2020:01:02 03:04:05"}
    assert (b'ProjectionType="equirectangular"' in located.data) == (name not in ("PNG", "TIFF"))


def test_exif_thumbnail_never_survives(locator):
    thumbnail = encode_image(CAR.resize((160, 120)), "JPEG")
    entries = [(Base.JpegIFOffset, 44), (Base.JpegIFByteCount, len(thumbnail))]
    second = b"".join(np.array([t + (4 << 16), 1, v], "<u4").tobytes() for t, v in entries)
    exif = b"Exif\0\0II*\0\x08\0\0\0\0\0\x0e\0\0\0\x02\0" + second + bytes(4) + thumbnail
    data = encode_image(CAR, "JPEG", exif=exif)
    assert Image.open(io.BytesIO(data)).getexif().get_ifd(IFD.IFD1)
    assert Redactor(locator, keep_location=True).file(data).data.count(b"\xff\xd8\xff") == 1


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {"quality": 40}),
        ("RGB", {"quality": 97, "subsampling": 0, "progressive": True}),
        ("L", {"quality": 80}),
        ("CMYK", {"quality": 90}),
    ],
)
def test_jpeg_keeps_its_quality(redactor, mode, options):
    data = encode_image(CAR.convert(mode), "JPEG", **options)
    before, after = Image.open(io.BytesIO(data)), open_image(redactor.file(data[:-2]))
    assert (after.mode, after.quantization) == (mode, before.quantization)
    assert get_sampling(after) == get_sampling(before)
    assert after.info.get("progressive") == before.info.get("progressive")
    assert is_masked(after)


@pytest.mark.parametrize("name", ["PNG", "WEBP", "BMP", "TIFF"])
def test_lossless_file_changes_only_under_its_masks(redactor, name):
    after = np.asarray(open_image(redactor.file(encode_image(CAR, name, lossless=True))))
    changed = (after != np.asarray(CAR)).any(axis=2)
    assert changed.any()
    assert (after[changed] == 96).all()


def test_large_lossless_page_is_searched_without_decoding_it_again(redactor, monkeypatch):
    monkeypatch.setattr("plate_locator.redaction.images._LARGE_PIXEL_COUNT", 0)
    monkeypatch.delattr(cv2, "imdecode")
    assert is_masked(open_image(redactor.file(encode_image(CAR, "PNG"))))


def test_png_keeps_its_gamma_but_not_its_texts(redactor):
    chunks = PngInfo()
    chunks.add(b"gAMA", (50_000).to_bytes(4))
    chunks.add_text("Comment", "secret")
    assert open_image(redactor.file(encode_image(CAR, "PNG", pnginfo=chunks))).info == {
        "gamma": 0.5
    }


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_twelve_bits_in_sixteen_are_searched_and_stay_visible(redactor, mode):
    deep = np.asarray(CAR.convert(mode)).astype(np.uint16) << 4
    data = redactor.file(encode(deep, ".png")).data
    after = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    assert is_masked(Image.fromarray((after >> 4 * (mode == "L")).astype(np.uint8)))


@pytest.mark.parametrize(
    ("name", "mode", "to"),
    [
        *((name, "RGBA", None) for name in ("PNG", "WEBP", "TIFF", "GIF")),
        ("PNG", "LA", None),
        ("PNG", "RGBA", "jpeg"),
    ],
)
def test_transparent_pixels_stay_hidden(redactor, name, mode, to):
    image, erased = CAR.convert(mode), (0, 0, 320, 60)
    alpha = Image.new("L", CAR.size, 255)
    alpha.paste(0, erased)
    image.putalpha(alpha)
    after = open_image(
        redactor.file(encode_image(image, name, lossless=True, exact=True), to)
    ).convert("RGBA")
    assert is_masked(after)
    hidden = np.asarray(after.crop((0, 0, 320, 48)))
    assert np.ptp(hidden, axis=(0, 1)).max() <= 2
    assert hidden[0, 0, 3] == (255 if to else 0)


def test_text_cut_out_of_the_alpha_channel_is_filled_in(redactor):
    alpha = Image.new("L", CAR.size, 255)
    alpha.paste(CAR.crop(PLATE).convert("L").point(lambda value: 255 * (value > 100)), PLATE)
    image = CAR.copy()
    image.putalpha(alpha)
    after = open_image(redactor.file(encode_image(image, "PNG")))
    assert np.asarray(after.crop(PLATE))[:, 20:].std(axis=(0, 1)).max() == 0


def test_heic_becomes_an_upright_jpeg(redactor, expected):
    image = open_image(redactor.file(HEIC))
    assert (image.format, image.size) == ("JPEG", (1280, 720))
    assert [np.std(image.crop(plate.box.xyxy)) < 2 for plate in expected.plates] == [True, True]
