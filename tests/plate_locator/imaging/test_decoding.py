import io
import json
import os
import pickle
import resource
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from plate_locator import ImageError, ImageTooLargeError, Picture, encode
from plate_locator.imaging.formats import has_image_signature
from plate_locator.imaging.pages import read_pages
from tests.processes import ROOT
from tests.support import TWO_CARS, assert_finds

PLAIN = Image.open(TWO_CARS).convert("RGB")
FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF"]
# The same sample, stored on its side as a phone would. No dependency of ours can encode HEIC.
HEIC = Path(__file__).with_name("two-cars-turned.heic").read_bytes()
# What a camera stores so that each EXIF orientation shows the plain image.
STORED_AS = dict(zip(range(2, 9), map(Image.Transpose, (0, 3, 1, 5, 2, 6, 4)), strict=True))


def encode_image(image, format, **options):
    usual = {"JPEG": {"quality": 92}, "WEBP": {"quality": 92}, "AVIF": {"speed": 10}}
    image.save(buffer := io.BytesIO(), format, **usual.get(format, {}) | options)
    return buffer.getvalue()


def assert_same(result, expected):
    assert (result.width, result.height) == (1280, 720)
    assert_finds(result, [plate.box.xyxy for plate in expected.plates], minimum=0.8)


@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [
        *(("RGB", format, {}) for format in FORMATS),
        *(("L", format, {}) for format in FORMATS),
        *(("RGBA", format, {}) for format in FORMATS[1:]),
        *(("P", format, {}) for format in ("PNG", "BMP", "TIFF")),
        ("LA", "PNG", {}),
        ("CMYK", "JPEG", {}),
        ("CMYK", "TIFF", {}),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "WEBP", {"lossless": True, "method": 0}),
        ("P", "GIF", {"save_all": True, "append_images": [Image.new("P", PLAIN.size)]}),
        ("RGB", "TIFF", {"compression": "tiff_lzw"}),
        ("RGB", "MPO", {"save_all": True, "append_images": [PLAIN.reduce(8)]}),
    ],
)
def test_supported_formats_decode(locator, expected, mode, format, options):
    image = PLAIN.quantize() if mode == "P" else PLAIN.convert(mode)
    data = encode_image(image, format, **options)
    assert has_image_signature(data[:64])
    assert Picture(data).pixel_count == 1280 * 720
    assert_same(locator.locate(data), expected)


def test_heic_is_upright_and_in_its_own_colours(locator, expected, bgr):
    assert_same(locator.locate(HEIC), expected)
    assert cv2.absdiff(Picture(HEIC).bgr(), bgr).mean() < 4
    with pytest.raises(ImageError, match=r"HEIC.*truncated"):
        locator.locate(HEIC[: len(HEIC) // 2])


def test_heic_pixels_outlive_their_decoder():
    """pi-heif lends its buffer without keeping it alive. This has glibc spoil what is freed."""
    code = "import plate_locator as p, sys; print(p.Picture(sys.stdin.buffer.read()).bgr().std())"
    environment = os.environ | {"MALLOC_PERTURB_": "1"}
    assert (
        float(subprocess.check_output([sys.executable, "-c", code], input=HEIC, env=environment))
        > 9
    )


def test_avif_with_generic_major_brand_decodes():
    data = encode_image(PLAIN.reduce(16), "AVIF")
    assert Picture(data[:8] + b"mif1" + data[12:]).size_wh == (80, 45)


@pytest.mark.parametrize(
    "mode", ["RGB", "RGBA", "L", "LA", "P", "PA", "CMYK", "YCbCr", "I", "I;16"]
)
def test_pil_images(locator, expected, mode):
    base = PLAIN.quantize() if "P" in mode else PLAIN.convert("L") if "I" in mode else PLAIN
    assert_same(locator.locate(base.convert(mode)), expected)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_pil_image_is_rotated_like_its_file(format, orientation):
    exif, plain = Image.Exif(), PLAIN.reduce(4)
    exif[0x0112] = orientation
    data = encode_image(plain.transpose(STORED_AS[orientation]), format, exif=exif)
    for source in (data, Image.open(io.BytesIO(data))):
        assert cv2.absdiff(Picture(source).bgr(), np.asarray(plain)[..., ::-1].copy()).mean() < 4


def test_unsupported_pil_images_raise(jpeg):
    with Image.open(TWO_CARS) as closed:
        pass
    for image, cause in [
        (Image.open(io.BytesIO(jpeg[:9000])), "truncated"),
        (closed, "JPEG"),
        (Image.new("F", (9, 9)), "mode F"),
        (Image.new("I", (9, 9), 2**20), "32-bit"),
        (Image.new("RGB", (0, 9)), "shape"),
    ]:
        with pytest.raises(ImageError, match=cause):
            Picture(image)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_decoded_pixels_are_cached_but_never_pickled_or_mutated(format):
    picture = Picture(data := encode_image(PLAIN, format))
    assert picture.grey(1.9)[0] is picture.grey(1)[0]
    picture.bgr()[:] = 0
    assert picture.bgr().any()
    assert len(pickled := pickle.dumps(picture)) < len(data) + 1000
    assert (pickle.loads(pickled).grey()[0] == picture.grey()[0]).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_rotation(locator, expected, format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_same(
        locator.locate(encode_image(PLAIN.transpose(STORED_AS[orientation]), format, exif=exif)),
        expected,
    )


def test_orientation_in_xmp_alone_is_ignored_throughout(locator, expected):
    """Pillow reads it and OpenCV does not; the size must be that of the pixels."""
    assert_same(
        locator.locate(encode_image(PLAIN, "JPEG", xmp=b'<x tiff:Orientation="6"/>')), expected
    )


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("colour", [False, True])
def test_high_bit_depth_files_decode(locator, expected, bgr, suffix, bits, colour):
    pixels = bgr if colour else cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    assert_same(locator.locate(encode(pixels.astype(np.uint16) << (bits - 8), suffix)), expected)


def test_arrays_and_paths(locator, expected, bgr, jpeg, tmp_path):
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    (path := tmp_path / "Parkplatz ü 停车.JPG").write_bytes(jpeg)
    views = grey[..., None], np.asfortranarray(bgr), cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)
    for source in (bgr, grey, *views, path, str(path), bytearray(jpeg), jpeg + b"trailing"):
        assert_same(locator.locate(source), expected)


def test_reduced_jpeg_keeps_the_original_coordinates(locator, expected, bgr):
    large = encode(cv2.resize(bgr, (3841, 2161)))
    assert Picture(large).grey(5)[0].shape == (541, 961)
    boxes = 3 * np.array([plate.box.xyxy for plate in expected.plates])
    assert_finds(locator.locate(large, preset="fast"), boxes, minimum=0.75)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("share", [0.001, 0.5, 0.9])
def test_truncated_files_raise(locator, format, share):
    data = encode_image(PLAIN, format)
    with pytest.raises(ImageError, match="truncated"):
        locator.locate(data[: int(share * len(data))])


@pytest.mark.parametrize("preset", ["balanced", "fast"])
def test_truncated_jpeg_with_end_marker_raises(locator, jpeg, preset):
    with pytest.raises(ImageError, match="truncated"):
        locator.locate(jpeg[: len(jpeg) // 2] + b"\xff\xd9", preset=preset)


KINDS_OF_JPEG = [{}, {"progressive": True}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("options", KINDS_OF_JPEG)
@pytest.mark.parametrize("ending", [b"", b"\xff", bytes(500)], ids=["none", "half", "zeros"])
def test_jpeg_that_lacks_only_its_end_marker(options, ending, capfd):
    # A thumbnail has an end marker of its own.
    data = encode_image(PLAIN, "JPEG", comment=encode_image(PLAIN.reduce(20), "JPEG"), **options)
    assert (Picture(data[:-2] + ending).bgr() == Picture(data).bgr()).all()
    assert Picture(data[:-2] + ending).grey(4)[1] == 4


@pytest.mark.parametrize("options", KINDS_OF_JPEG)
@pytest.mark.parametrize("padding", [b"", bytes(50_000)], ids=["cut", "zeroed"])
def test_jpeg_truncated_at_any_offset_raises(options, padding):
    data = encode_image(PLAIN.reduce(4), "JPEG", **options)
    markers = [n for n in range(700, len(data) - 100) if data[n] == 0xFF]
    for end in [*range(700, len(data) - 100, 331), *markers, *(n + 1 for n in markers)]:
        with pytest.raises(ImageError, match="truncated"):
            Picture(data[:end] + padding).grey()


def test_grey_border_is_not_treated_as_truncation(locator, expected, bgr, capfd):
    bgr[-16:] = 128
    assert_same(locator.locate(encode(bgr)), expected)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        (encode_image(PLAIN.reduce(20), "PPM"), "not a JPEG"),
        (b"BMW 1234 was here at noon", "not a JPEG"),
        (encode_image(PLAIN.reduce(20), "TIFF", tiffinfo={254: 1}), "raw file"),
        ("missing.jpg", "No such file"),
        ("nul\0.jpg", "cannot read"),
        (ROOT, "directory"),
        (None, "NoneType"),
        (np.zeros((0, 5), np.uint8), "shape"),
        (np.zeros((3, 50, 50), np.uint8), "shape"),
        (np.zeros((50, 50), np.float32), "float32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_non_image_input_raises(locator, source, cause):
    with pytest.raises(ImageError, match=cause):
        locator.locate(source)


def build_memory_limiter(memory_bytes, *args):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    command = [sys.executable, "-m", "app", *args]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT, preexec_fn=limit_memory
    )


def make_png_with_size(side):
    data = encode_image(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size_wh", [(9248, 6936), (16320, 12240), (20480, 10240)], ids=str)
def test_largest_phone_and_360_degree_images_are_allowed(size_wh):
    small = encode_image(Image.new("L", (1, 1)), "JPEG")
    position = small.index(b"\xff\xc0") + 5
    data = small[:position] + struct.pack(">HH", *size_wh[::-1]) + small[position + 4 :]
    assert Picture(data).size_wh == size_wh


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "PNG", "BMP", "WEBP"])
def test_pillow_pixel_limit_is_neither_applied_nor_changed(monkeypatch, bgr, kind):
    data = encode_image(Image.fromarray(bgr), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert Picture(data[:-2] if kind == "JPEG" else data).bgr().shape == bgr.shape
    assert Image.MAX_IMAGE_PIXELS == 1000


def test_200_megapixel_image_is_searched_under_a_limit_on_memory(tmp_path, bgr):
    image = np.full((12240, 16320), 110, np.uint8)
    image[-5760:, -10240:] = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), None, fx=8, fy=8)
    (path := tmp_path / "large.jpg").write_bytes(encode(image))
    done = build_memory_limiter(
        700_000_000, "locate", "--preset", "fast", "--min-size", "200", "--json", path
    )
    assert [plate["box"]["y"] > 6480 for plate in json.loads(done.stdout)["plates"]] == [True] * 2


@pytest.mark.parametrize("side", [14_500, 60_000])
def test_too_many_pixels_are_rejected_from_the_header(side):
    with pytest.raises(ImageTooLargeError, match="210 megapixels"):
        Picture(make_png_with_size(side))


def test_real_bomb_is_rejected_under_a_limit_on_memory_and_time(tmp_path):
    Image.new("1", (31_000, 31_000)).save(path := tmp_path / "bomb.png")
    done = build_memory_limiter(700_000_000, "locate", path)
    assert done.returncode == 1
    assert "210 megapixels" in done.stdout


def test_endless_progressive_scans_are_rejected():
    data = encode_image(PLAIN, "JPEG", progressive=True)
    last_scan = data[data.rfind(b"\xff\xda") : -2][:40]
    with pytest.raises(ImageTooLargeError, match="scans"):
        Picture(data[:-2] + last_scan * 300 + data[-2:])


def test_endless_header_is_rejected(jpeg):
    with pytest.raises(ImageError, match="does not end"):
        Picture(jpeg[:20] + b"\xff\xe5\0\2" * 100_000 + jpeg[20:])


def test_multi_picture_index_with_overlapping_entries_raises():
    small = PLAIN.reduce(16)
    data = bytearray(encode_image(small, "MPO", save_all=True, append_images=[small] * 4))
    entries = Image.open(io.BytesIO(data)).mpinfo[0xB002]
    for entry in entries[1:]:
        at = data.index(struct.pack("<II", entry["Size"], entry["DataOffset"]))
        data[at : at + 8] = struct.pack("<II", len(data), entries[1]["DataOffset"])
    with pytest.raises(ImageError, match="overlap"):
        read_pages(Picture(data))


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from([*FORMATS, "HEIC"]),
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), max_size=6),
)
def test_damaged_files_give_a_result_or_our_own_error(locator, format, damage):
    data = bytearray(HEIC if format == "HEIC" else encode_image(PLAIN.reduce(16), format))
    for position, value in damage:
        data[position] = value
    try:
        assert locator.locate(data).width > 0
    except ImageError as error:
        assert str(error)
