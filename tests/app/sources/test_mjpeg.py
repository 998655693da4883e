import numpy as np
import pytest

from app.sources.frames import SourceError
from app.sources.mjpeg import split_jpegs
from plate_locator import encode

FIRST, SECOND = (
    encode(np.random.default_rng(seed).integers(0, 256, (16, 16), np.uint8)) for seed in (1, 2)
)
WITH_THUMBNAIL = b"\xff\xd8\xff\xe1" + (len(SECOND) + 2).to_bytes(2) + SECOND + FIRST[2:]


@pytest.mark.parametrize("chunk_bytes", [1, 7, 100_000])
@pytest.mark.parametrize(
    "pictures", [[], [FIRST, SECOND], [WITH_THUMBNAIL, FIRST]], ids=["none", "plain", "thumbnail"]
)
@pytest.mark.parametrize("between", [b"", b"\r\n--b\r\nContent-Length: 3\r\n\r\n", b"\nb\n\n"])
def test_images_are_found_whatever_lies_between(chunk_bytes, pictures, between):
    stream = between + between.join(pictures)
    chunks = (stream[at : at + chunk_bytes] for at in range(0, len(stream), chunk_bytes))
    assert list(split_jpegs(chunks)) == pictures


def test_a_long_header_is_not_walked_again_for_each_chunk():
    """If it were, this would take hours."""
    chunks = [FIRST[:2], *[b"\xff\xe5\0\2"] * 100_000, FIRST[2:]]
    assert list(split_jpegs(chunks)) == [b"".join(chunks)]


def test_an_image_without_an_end_does_not_swallow_the_next():
    assert list(split_jpegs([FIRST[:-20], SECOND])) == [FIRST[:-20], SECOND]


@pytest.mark.parametrize("start", [b"", FIRST[:-2]], ids=["no start", "no end"])
def test_an_endless_image_is_refused(start):
    with pytest.raises(SourceError, match="no JPEG picture within"):
        list(split_jpegs([start, *[bytes(1_000_000)] * 26]))
