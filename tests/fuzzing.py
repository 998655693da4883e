"""Gives damaged copies of valid input to each parser that we wrote, under caps on memory and time.

`python -m tests.fuzzing ROUNDS [PARSER...]` exits with 1, and names each input, if one gave
anything but a result or our own error. The inputs depend only on the parser's name and the round.
"""

import base64
import io
import json
import os
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import av
import httpx
import numpy as np
from PIL import Image
from pydantic import SecretStr, TypeAdapter, ValidationError
from starlette.requests import Request

from app.api.digest_authentication import authenticate_digest
from app.api.errors import HttpError
from app.api.payload_parser import parse_payload
from app.api.push_parser import parse_push
from app.db.timestamps import IsoDateOrTime, parse_end_us, parse_start_us
from app.domain.list_import import parse_list_csv
from app.net.authentication import PasswordAuth
from app.settings import load_settings
from app.sources.mjpeg import split_jpegs
from app.sources.mp4_repair import repair_mp4
from app.sources.rtsp_messages import Message, Splitter
from plate_locator import Picture, PlateLocatorError, Profile
from plate_locator.datasets.layouts import read_labels
from plate_locator.imaging.page_writing import write_pages
from plate_locator.imaging.pages import PageLimits, read_pages
from plate_locator.reading import patterns
from plate_locator.video.container_validation import inspect_container

MEMORY_BYTES = 1_500_000_000
CPU_SECONDS = 5  # for one input, of which a linear parser needs under a second
SWOLLEN_BYTES, SWOLLEN_SHARE = 400_000, 0.05
ODD_NUMBERS = b"0 -1 -0.05 1e39 1e999 nan inf NaN 99999999999999999999".split() + [b"9" * 5000]
ODD_BYTES = [
    *(bytes([each]) for each in b'\0\1\xff\r\n\t "\\,;:={}[]<$'),
    *(each.encode() for each in ("²", "٣", "\ufeff", "null", '\\"')),
    *(b"\0\0\0\0", b"\0\0\0\1", b"\x7f\xff\xff\xff", b"\xff\xff\xff\xff"),
]


def mutate_bytes(data, rng):
    """`data` after a few changes, of which one may repeat a piece until the input is large."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(data) + 1) if rng.random() < 0.7 else rng.randrange(64)
        end, odd = at + rng.choice([1, 2, 4, 12, 40]), rng.choice(ODD_BYTES)
        match rng.randrange(7):
            case 0:
                data[at:end] = rng.randbytes(end - at)
            case 1:
                data[at : at + len(odd)] = odd
            case 2:
                data[at:at] = odd
            case 3:
                del data[at : rng.choice([end, None])]
            case 4:
                data[at:at] = data[at:end] * rng.choice([1, 3, 100])
            case _ if number := re.compile(rb"[\d.]+").search(data, at):
                data[number.start() : number.end()] = rng.choice(ODD_NUMBERS)
    if rng.random() < SWOLLEN_SHARE:
        piece = rng.choice([odd, data[at:end] or odd])
        data[at:at] = piece * (SWOLLEN_BYTES // len(piece))
    return bytes(data)


def split_chunks(data, size=97):
    return (data[at : at + size] for at in range(0, len(data), size))


def save_file(name, data):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def encode_image(format, pages=1, **options):
    pixels = np.random.default_rng(0).integers(0, 256, (pages, 16, 24, 3), np.uint8)
    first, *rest = map(Image.fromarray, pixels)
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker", 0x8825: {1: "N", 2: (51.0, 30.0, 0.0)}})
    options |= {"save_all": True, "append_images": rest} if rest else {}
    xmp = b'<x GPano:ProjectionType="equirectangular"/>'
    first.save(file := io.BytesIO(), format, exif=exif.tobytes(), xmp=xmp, dpi=(72, 72), **options)
    return file.getvalue()


def encode_video(format, codec="libx264", **options):
    with av.open(file := io.BytesIO(), "w", format, container_options=options) as output:
        stream = output.add_stream(codec, 25, {"g": "2"}, width=32, height=32)
        for level in range(6):
            pixels = np.full((32, 32, 3), 40 * level, np.uint8)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        output.mux(stream.encode())
    return file.getvalue()


JPEG = encode_image("JPEG")
BASE64 = base64.b64encode(JPEG)
WHEN = TypeAdapter(IsoDateOrTime)
ZONE = [[10, 10], [200.5, 10], [200, 90]]
PROFILE = {
    "version": 2,
    "frame": {"width": 1280, "height": 720},
    "rotation": 90,
    "lanes": [
        {"region": {"x": 9, "y": 3, "width": 368, "height": 373}, "min_size": 34, "max_size": 117}
    ],
    "exclude": [ZONE],
    "proposals": [{"accepted": True, "zone": ZONE}],
    "zones": [{"name": "A1", "zone": ZONE, "bay": True}],
}
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 16, "height": 24}],
    "categories": [{"id": 1, "name": "plate"}],
    "annotations": [
        {"image_id": 1, "category_id": 1, "bbox": [2, 3, 10, 4.5]} | more
        for more in (
            {"segmentation": [[2, 3, 12, 3, 12, 7, 2, 7]], "text": "AB 12"},
            {"attributes": {"rotation": 30}},
        )
    ],
}
SETTINGS = b"""MIN_SCORE=0.5
PATTERNS=@{1,3}-###,##
REGIONS=de,pl
PORT=8000
API_KEYS=a,b
TRUSTED_NETWORKS=10.0.5.0/24
UPLOAD_SECONDS=30
JOB_SECONDS=60
RETENTION_DAYS=7
DATABASE_URL=postgresql://user:password@localhost:5432/plates
MQTT_URL=mqtt://[::1]:1883
WEBHOOK_URL=http://localhost:9/hook
WEBHOOK_SECRET=1"""


def parse_container(data):
    inspect_container(path := save_file("video", data))
    with repair_mp4(path) as readable:
        assert readable.stat().st_size == len(data)


def parse_mjpeg(data):
    assert all(jpeg.startswith(b"\xff\xd8") for jpeg in split_jpegs(split_chunks(data)))


def parse_rtsp(data):
    splitter = Splitter()
    for part in (part for chunk in split_chunks(data) for part in splitter.feed(chunk)):
        if isinstance(part, Message) and part.first_line.startswith("RTSP/"):
            assert 100 <= int(part.first_line.split()[1]) < 1000
        assert bytes(part)


def parse_challenge_header(data):
    flow = PasswordAuth("user", "password").auth_flow(httpx.Request("GET", "http://localhost/a"))
    request = next(flow)
    with suppress(StopIteration):
        flow.send(httpx.Response(401, headers=[(b"WWW-Authenticate", data)], request=request))


def parse_authorization_header(data):
    request = Request({"type": "http", "method": "POST", "headers": [(b"authorization", data)]})
    with patch("time.time", lambda: 1000):
        assert authenticate_digest(request, [SecretStr("key")]) == "gate"


def parse_push_body(data):
    content_type, _, body = data.partition(b"|")
    for read in (parse_push, parse_payload):
        read(content_type.decode("latin-1"), body, 64)


def decode_pixels(data):
    opened = Picture(data)
    assert opened.bgr().shape[1::-1] == opened.size_wh


def decode_pages(data):
    opened = Picture(data)
    write_pages(read_pages(opened, PageLimits(100, 10**6)), opened.format, keep_location=True)


def build_label_parser(name, others):
    def read_dataset(data):
        directory = save_file(name, data).parent
        for other, content in {"a.jpg": JPEG, **others}.items():
            save_file(directory / other, content)
        for image in read_labels(directory):
            assert np.isfinite(image.boxes).all() and not np.isinf(image.corners).any()
            assert (image.boxes[:, 2:] >= image.boxes[:, :2]).all()

    return read_dataset


def parse_profile(data):
    assert Profile.parse((parsed := Profile.parse(data)).to_json().encode()) == parsed


def parse_plate_pattern(data):
    assert patterns.expand_layouts(patterns.parse_pattern(data.decode(errors="replace")))


def parse_time_text(data):
    with suppress(ValidationError):
        when = WHEN.validate_python(data.decode(errors="replace"))
        assert parse_start_us(when) <= parse_end_us(when) < 2**63


def parse_plate_list(data):
    for entry in parse_list_csv(data):
        assert entry.valid_until is None or parse_end_us(entry.valid_until) < 2**63


def parse_settings(data):
    lines = (line.partition("=") for line in os.fsdecode(data.replace(b"\0", b"")).splitlines())
    with patch.dict(os.environ, {f"PLATE_LOCATOR_{name}": value for name, _, value in lines}):
        loaded = load_settings()
    assert int(loaded.upload_seconds + loaded.job_seconds) >= 0


PICTURES = [
    JPEG,
    encode_image("JPEG", progressive=True)[:-2],
    *(encode_image(format, pages=3) for format in ("MPO", "PNG", "WEBP", "GIF", "TIFF")),
    encode_image("BMP"),
]
PARSERS = {
    "container": (
        parse_container,
        *(encode_video(format) for format in ("mp4", "matroska", "avi", "flv", "mpegts", "vob")),
        encode_video("mp4", movflags="frag_keyframe+empty_moov"),
        encode_video("asf", "wmv2"),
    ),
    "mjpeg": (parse_mjpeg, (b"--b\r\nContent-Type: image/jpeg\r\n\r\n" + JPEG + b"\r\n") * 3),
    "rtsp": (
        parse_rtsp,
        b"RTSP/1.0 200 OK\r\nCSeq: 2\r\nContent-Length: 5\r\n\r\nv=0\r\n$\0\0\3abc"
        b"OPTIONS * RTSP/1.0\r\nCSeq: 1\r\n\r\n",
    ),
    "challenge": (
        parse_challenge_header,
        b'Basic realm="a", Digest realm="a, b", nonce="1", qop="auth,auth-int", algorithm=MD5',
    ),
    "authorization": (
        parse_authorization_header,
        b'Digest username="gate", nonce="1000", uri="/a", qop=auth, nc=01, cnonce="2", '
        b'response="48fbf106d7160c57c704d053e41318da"',
    ),
    "push": (
        parse_push_body,
        b'multipart/form-data; boundary=b|--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n'
        b'<a>%b</a>\r\n--b\r\nContent-Disposition: form-data; filename="detectionPicture.jpg"'
        b"\r\n\r\n%b\r\n--b--\r\n" % (BASE64[:200], JPEG[:200]),
        b'application/json|{"Picture": {"NormalPic": {"Content": "%b"}}, "a": [1]}' % BASE64[:99],
        b"application/x-www-form-urlencoded|a=%%41&image=%b" % BASE64[:99],
    ),
    "pixels": (decode_pixels, *PICTURES),
    "pages": (decode_pages, *PICTURES),
    "coco": (build_label_parser("coco/annotations.json", {}), json.dumps(COCO).encode()),
    "yolo": (
        build_label_parser("yolo/a.txt", {}),
        b"0 0.5 0.5 0.2 0.1\n1 .5 .45 .25 .4 .25 .25 .5 .3\n",
    ),
    "yolo-names": (
        build_label_parser("names/data.yaml", {"a.txt": b"0 .5 .5 .2 .1"}),
        b"nc: 2\nnames: ['car', plate]\nmade: 2030-05-01\nkpt_shape: [4, 2]\n",
        b"a: &a {b: 1}\nc: {<<: *a}\nnames:\n  0: car\n  1: !!str LP\n",
    ),
    "profile": (parse_profile, json.dumps(PROFILE).encode()),
    "pattern": (parse_plate_pattern, b"@{1,3}-[A-HK]? #{1,4}"),
    "time": (
        parse_time_text,
        b"2030-05-01",
        b"2030-05-01T08:30:00.5+02:00",
        b"9999-12-28 23:59 02:00",
    ),
    "list": (
        parse_plate_list,
        b'plate,label,valid_from,valid_until\nB-MW 1234,"Van, 2",21/05/2030 8:30,2030-05-22\n',
        b"Staff\nPlate;Expires\nAB 1;21 May 2030\nAB 2;2030-05-01T08:30:00+02:00\n",
    ),
    "settings": (parse_settings, SETTINGS),
}


def _raise_timeout(*_):
    raise KeyboardInterrupt(f"over {CPU_SECONDS} s")  # no parser catches this one


def find_faults(name, rounds):
    parse, *valid = PARSERS[name]
    for data in valid:
        parse(data)
    for number in range(rounds):
        data = mutate_bytes(valid[number % len(valid)], random.Random(f"{name} {number}"))
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            parse(data)
        except PlateLocatorError, HttpError:
            pass
        except (Exception, KeyboardInterrupt) as error:
            position = traceback.extract_tb(error.__traceback__)[-1]
            yield f"{name} {number}: {error!r:.150} in {position.name}, for {data[:150]!r}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def main():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _raise_timeout)
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", module="plate_locator|app")
    rounds, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        found = [fault for name in names or PARSERS for fault in find_faults(name, int(rounds))]
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
