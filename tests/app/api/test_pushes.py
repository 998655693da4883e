"""Requests written byte for byte, as cameras send them."""

import base64
import http.client
import json
import socket
from urllib.parse import urlencode

import cv2
import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.api.errors import HttpError
from app.api.payload_parser import parse_payload
from app.api.push_parser import parse_push
from plate_locator import ImageError, encode
from tests.processes import get_workers, run_service, wait_until
from tests.support import KEY, SAMPLES, TWO_CARS, parse_json_lines, run_webhook_receiver, sum_metric

SCENE = TWO_CARS.read_bytes()
CROP = encode(cv2.imread(str(TWO_CARS))[480:560, 200:420])
EMPTY_ROAD = (SAMPLES / "no-car.jpg").read_bytes()
COLLAGE = encode(cv2.vconcat([cv2.imread(str(TWO_CARS))] * 2))
BASE64 = base64.b64encode(SCENE)
XML = b'<?xml version="1.0" encoding="UTF-8"?>\r\n'
XML += b"<EventNotificationAlert><eventType>ANPR</eventType></EventNotificationAlert>"
HIKVISION = "multipart/form-data; boundary=-------------------------7e13971310878"


def send(server, content_type, body, line=f"POST /v1/cameras/gate/frames/{KEY} HTTP/1.1", more=""):
    head = f"{line}\r\nHost: camera\r\n{more}"
    head += f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection((server.host, server.port), 30) as connection:
        connection.sendall(head.encode() + body)
        reply = http.client.HTTPResponse(connection, method=line.split()[0])
        reply.begin()
        return reply.status, json.loads(reply.read() or "null")


def hikvision(*pictures, **named):
    dashes = b"---------------------------7e13971310878"
    parts = [
        b'Content-Disposition: form-data; name="anpr.xml"; filename="anpr.xml"\r\n'
        b"Content-Type: text/xml\r\n\r\n" + XML
    ]
    parts += [
        b'Content-Disposition: form-data; name="%b.jpg"\r\n'
        b"Content-Type: image/pjpeg\r\nContent-Length: %d\r\n\r\n%b"
        % (name.encode(), len(each), each)
        for name, each in [*(("picture", each) for each in pictures), *named.items()]
    ]
    return b"".join(dashes + b"\r\n" + part + b"\r\n" for part in parts) + dashes + b"--\r\n"


def dahua():
    crop, scene = base64.b64encode(CROP), base64.b64encode(SCENE)
    plate = '"Plate":{"PlateNumber":"皖A12345"}'.encode("gbk")
    return b'{"Picture":{"CutoutPic":{"Content":"%b"},"NormalPic":{"Content":"%b"},%b}}' % (
        crop,
        scene,
        plate,
    )


def dahua_with(**pictures):
    group = {name: {"Content": base64.b64encode(each).decode()} for name, each in pictures.items()}
    return "application/json", json.dumps({"Picture": group}).encode()


def esp32(picture, tail=b"\r\n--Esp32Cam--\r\n"):
    head = b'--Esp32Cam\r\nContent-Disposition: form-data; name="imageFile"; '
    head += b'filename="esp32-cam.jpg"\r\nContent-Type: image/jpeg\r\n\r\n'
    return "multipart/form-data; boundary=Esp32Cam", head + picture + tail


def assert_scene(status, reply):
    assert (status, reply["Result"], reply["image"]["width"], len(reply["plates"])) == (
        200,
        True,
        1280,
        2,
    )


def test_hikvision_with_the_crop_first_and_a_2_mb_part_without_filename(server):
    comments = (b"\xff\xfe\xff\xff" + b"." * 65_533) * 32
    assert_scene(*send(server, HIKVISION, hikvision(CROP, SCENE[:2] + comments + SCENE[2:], CROP)))


def test_dahua_with_a_broken_digest_header_and_its_own_code_page(server):
    assert_scene(
        *send(
            server,
            "application/json;charset=UTF-8",
            dahua(),
            more='Authorization: Digest username="a,\r\n',
        )
    )


def test_axis(server):
    assert_scene(
        *send(server, "image/jpeg", SCENE, f"POST /v1/cameras/gate/frames?key={KEY}&seq=7 HTTP/1.0")
    )


@pytest.mark.parametrize(
    "tail", [b"\r\n--Esp32Cam--\r\n", b"\r\n--Esp32Cam--", b"\r\n--Esp32Cam\r\n", b""]
)
def test_esp32_however_it_ends_its_form(server, tail):
    assert_scene(*send(server, *esp32(SCENE, tail)))


URL_ENCODED = "application/x-www-form-urlencoded"
ONE_SCENE = {
    "JSON images": ("application/json", b'{"images": ["%b"]}' % BASE64),
    "deep in JSON": ("text/plain", b'{"event": {"shots": [{"id": 1, "jpeg": "%b"}]}}' % BASE64),
    "a JSON list": ("application/json", b'[{"photo": "%b"}]' % BASE64),
    "bare base64": (URL_ENCODED, BASE64),
    "wrapped base64": ("text/plain", base64.encodebytes(SCENE)),
    "a data URL": ("text/plain", b"data:image/jpeg;base64," + BASE64),
    "a URL-encoded field": (URL_ENCODED, urlencode({"id": 3, "photo": BASE64}).encode()),
    "a field that is not escaped": (URL_ENCODED, b"image=" + BASE64),
    "URL-encoded bytes": (URL_ENCODED, urlencode({"photo": SCENE}).encode()),
    "XML": ("text/xml", b"<Event><Picture><![CDATA[%b]]></Picture></Event>" % BASE64),
    "base64 in a part": esp32(BASE64),
    "JSON in a part": ("multipart/mixed; boundary=b", b'--b\r\n\r\n{"a":"%b"}\r\n--b--' % BASE64),
    "LF alone": (esp32(b"")[0], esp32(b"@")[1].replace(b"\r", b"").replace(b"@", SCENE)),
    "an undeclared form": ("text/plain", hikvision(SCENE)),
    "a damaged side picture": (HIKVISION, hikvision(CROP[:50], SCENE, CROP[:-900], b"\0\1")),
    "Hikvision's collage and bitmap": (
        HIKVISION,
        hikvision(compositePicture=COLLAGE, plateBinaryPicture=b"\0\1", detectionPicture=SCENE),
    ),
    "Dahua's collage": dahua_with(CombinPic=COLLAGE, CutoutPic=b"junk", NormalPic=SCENE),
    "only a collage and a cut-out": dahua_with(CutoutPic=CROP, CombinPic=SCENE),
}


@pytest.mark.parametrize("way", ONE_SCENE)
def test_the_scene_is_found_wherever_it_is(server, expected, way):
    status, reply = send(server, *ONE_SCENE[way])
    assert (status, reply.get("plates")) == (200, expected.to_dict()["plates"])
    assert "results" not in reply


def test_a_damaged_scene_does_not_fail_the_other(server):
    push = hikvision(detectionPicture_1=SCENE[:9000], detectionPicture_2=SCENE)
    status, reply = send(server, HIKVISION, push)
    assert_scene(status, reply)
    assert ["error" in each for each in reply["results"]] == [True, False]


LEFT_HALF = [[[0, 0], [640, 0], [640, 720], [0, 720]]]


@pytest.mark.parametrize(
    ("query", "plates"),
    [
        ("speed=42&region=2&ready=1&plate_country=de&preset=3", 2),
        (f"speed=42&exclude={json.dumps(LEFT_HALF)}", 1),
        ("minscore=0.9", None),
        ("min_score=7", None),
    ],
)
def test_a_cameras_own_parameters_are_ignored(client, query, plates):
    reply = client.post(f"/v1/cameras/gate/frames?{query}", content=SCENE)
    assert len(reply.json()["plates"]) == plates if plates else reply.status_code == 422


def test_options_in_a_cameras_body_are_obeyed(client):
    for request in (
        {"json": {"image": BASE64.decode(), "exclude": LEFT_HALF, "minSize": "own"}},
        {"files": {"image": SCENE}, "data": {"exclude": json.dumps(LEFT_HALF)}},
    ):
        assert len(client.post("/v1/cameras/gate/frames", **request).json()["plates"]) == 1


@pytest.mark.parametrize("base", [f"frames/{KEY}", f"frames/{KEY}/", f"frames?key={KEY}"])
def test_dahua_adds_its_paths_to_a_base_url(server, base):
    line = f"POST /v1/cameras/gate/{base}/NotificationInfo/TollgateInfo HTTP/1.1"
    assert_scene(*send(server, "application/json", dahua(), line))


def test_dahuas_own_paths(server):
    def post(notice, auth=None, content=b'{"DeviceID": "1"}'):
        return httpx.post(f"{server.url}/NotificationInfo/{notice}", content=content, auth=auth)

    assert post("DeviceInfo").json() == post("KeepAlive").json() == {"Result": True}
    for auth in (httpx.DigestAuth("gate", KEY), ("gate", KEY)):
        reply = post("TollgateInfo", auth, dahua())
        assert_scene(reply.status_code, reply.json())
        assert reply.json()["camera"] == "gate"
    for auth in (None, httpx.DigestAuth("gate", "wrong"), ("gate", "wrong")):
        assert post("TollgateInfo", auth, dahua()).status_code == 401


def test_digest_parameter_names_ignore_case_and_may_have_spaces(server):
    url = f"{server.url}/NotificationInfo/TollgateInfo"
    header = httpx.post(url, auth=httpx.DigestAuth("gate", KEY)).request.headers["Authorization"]
    headers = {"Authorization": header.replace("username=", "UserName = ")}
    assert httpx.post(url, headers=headers, content=dahua()).json()["camera"] == "gate"


def test_an_expired_digest_nonce_gets_a_new_challenge(server):
    url = f"{server.url}/NotificationInfo/TollgateInfo"
    flow = httpx.DigestAuth("gate", KEY).auth_flow(httpx.Request("POST", url))
    old = {"WWW-Authenticate": 'Digest realm="plate-locator", qop="auth", nonce="1000"'}
    answer = flow.send(httpx.Response(401, headers=old, request=next(flow)))
    reply = httpx.post(url, headers=answer.headers)
    assert (reply.status_code, "stale=true" in reply.headers["www-authenticate"]) == (401, True)


def test_every_scene_reaches_the_webhook_although_the_camera_hung_up(tmp_path):
    pushes = [
        hikvision(EMPTY_ROAD, CROP, SCENE),
        hikvision(detectionPicture_1=EMPTY_ROAD, detectionPicture_2=SCENE),
    ]
    with (
        run_webhook_receiver() as (url, received),
        run_service(tmp_path, workers=1, webhook_url=url, webhook_secret="s") as server,
    ):
        (worker,) = get_workers(server)
        worker.suspend()
        for push in pushes * 3:
            head = f"POST /v1/cameras/gate/frames HTTP/1.0\r\nContent-Length: {len(push)}\r\n\r\n"
            with socket.create_connection((server.host, server.port)) as connection:
                connection.sendall(head.encode() + push)
        wait_until(lambda: sum_metric(httpx.get(f"{server.url}/metrics").text, "queue_length") == 5)
        worker.resume()
        wait_until(lambda: len(received) == 12)
        events = [json.loads(body) for _, body in received]
        assert {(event["scene"], len(event["plates"])) for event in events} == {(0, 0), (1, 2)}

        reply = httpx.post(f"{server.url}/v1/cameras/gate/frames", content=pushes[0]).json()
        assert_scene(200, reply)
        assert [len(each["plates"]) for each in reply["results"]] == [0, 2]


@pytest.mark.parametrize(
    "push",
    [
        esp32(SCENE[:65_536]),
        (HIKVISION, hikvision(CROP, SCENE[:65_536])),
        (HIKVISION, hikvision(CROP, SCENE[:100])),
        dahua_with(NormalPic=SCENE[:100], VehiclePic=SCENE),
        ("text/plain", BASE64[:20_000]),
    ],
    ids=["esp32", "hikvision", "within the header", "dahua", "base64"],
)
def test_a_truncated_frame_is_an_error_and_not_an_empty_result(server, push):
    status, reply = send(server, *push)
    assert status == 400
    assert "truncated" in reply["error"]["message"]


@pytest.mark.parametrize(
    "push",
    [
        ("application/xml", XML),
        (HIKVISION, hikvision()),
        ("application/json", b'{"Active":"keepAlive"}'),
        ("image/jpeg", b""),
        (URL_ENCODED, b"event=alive&uptime=5"),
        ("application/json", b'{"DeviceInfo": {"image": "firmware-2.bin"}}'),
        ("text/plain", b"[info] alive"),
    ],
    ids=["xml", "event", "keep-alive", "empty", "form", "device", "text"],
)
def test_heartbeats(server, push):
    assert send(server, *push) == (200, {"Result": True, "camera": "gate"})


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_probes_need_the_key_too(server, method):
    statuses = [
        send(server, "text/plain", b"", f"{method} /v1/cameras/gate/frames?key={key} HTTP/1.1")[0]
        for key in (KEY, "no")
    ]
    assert statuses == [200, 401]


@pytest.mark.parametrize("camera", ["..", "a%0Ab", "x" * 65, "a%22b"])
def test_odd_camera_ids_are_refused(server, camera):
    assert (
        send(server, "image/jpeg", SCENE, f"POST /v1/cameras/{camera}/frames/{KEY} HTTP/1.1")[0]
        == 422
    )


@pytest.mark.parametrize("picture", [CROP, SCENE], ids=["one packet", "many"])
def test_a_camera_that_hangs_up_without_waiting_loses_no_frame(server, client, picture):
    def searched():
        return sum_metric(client.get("/metrics").text, "pictures_total")

    before = searched()
    head = f"POST /v1/cameras/rude/frames/{KEY} HTTP/1.1\r\nHost: a\r\n"
    head += f"Content-Length: {len(picture)}\r\n\r\n"
    for _ in range(20):
        with socket.create_connection((server.host, server.port)) as connection:
            connection.sendall(head.encode() + picture)
    wait_until(lambda: searched() == before + 20, 10)


SEEDS = [
    (HIKVISION, hikvision(CROP[:700])),
    esp32(CROP[:700]),
    ("application/json", dahua()[:300] + b'"}}}'),
    (URL_ENCODED, urlencode({"a": 1, "image": BASE64[:300]}).encode()),
    ("text/xml", b"<a>%b</a>" % BASE64[:300]),
]
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(
            st.sampled_from(["Picture", "NormalPic", "Content", "image", "images"]), inner
        )
    ),
)


@st.composite
def damaged_pushes(draw):
    content_type, body = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(body)))
        filler = draw(
            st.binary(max_size=6) | st.sampled_from([b"\r\n", b"--", b'"', b"*=x''%", b";", b":"])
        )
        body = body[:at] + filler + body[at + draw(st.integers(0, 40)) :]
    return content_type + draw(
        st.just("") | st.text(st.characters(max_codepoint=255), max_size=8)
    ), body


@settings(max_examples=600)
@given(damaged_pushes() | JSON.map(lambda value: ("application/json", json.dumps(value).encode())))
@pytest.mark.slow
def test_fuzzed_payloads_are_read_or_refused(push):
    for read in (parse_push, parse_payload):
        try:
            read(*push, 64)
        except (HttpError, ImageError) as refusal:
            assert getattr(refusal, "status", 400) in (400, 413)


@pytest.mark.slow
def test_profiles_are_reloaded_and_camera_drift_is_reported(tmp_path, bgr):
    (profiles := tmp_path / "profiles").mkdir()
    base = {"version": 1, "frame": {"width": 1280, "height": 720}}
    (profiles / "gate.json").write_text(
        json.dumps(base | {"exclude": [[[0, 0], [640, 0], [640, 720], [0, 720]]]})
    )
    with (
        run_service(tmp_path, profiles=profiles, workers=1, max_cameras=2) as server,
        httpx.Client(base_url=server.url) as client,
    ):

        def plates(camera="gate", picture=SCENE):
            return len(
                client.post(f"/v1/cameras/{camera}/frames", content=picture).json()["plates"]
            )

        def metrics(name, **labels):
            return sum_metric(client.get("/metrics").text, name, **labels)

        assert (plates(), plates("other"), plates("third")) == (1, 2, 2)
        assert metrics("camera_last_frame_timestamp_seconds", camera="(other)") > 0
        assert metrics("camera_last_frame_timestamp_seconds", camera="third") == 0
        assert plates(picture=encode(cv2.resize(bgr, (1024, 768)))) == 1
        assert metrics("profile_bypassed", camera="gate") == 1
        assert (plates(), metrics("profile_bypassed", camera="gate")) == (1, 0)
        only_collage = dahua_with(CombinPic=COLLAGE)[1]
        assert (plates(picture=only_collage), plates("other", only_collage)) == (0, 4)

        (profiles / "gate.json").write_text("{ broken")
        wait_until(lambda: metrics("broken_profiles") == 1)
        assert plates() == 1

        lane = {
            "region": {"x": 0, "y": 0, "width": 300, "height": 200},
            "min_size": 30,
            "max_size": 99,
        }
        (profiles / "gate.json").write_text(json.dumps(base | {"lanes": [lane]}))
        wait_until(lambda: metrics("broken_profiles") == 0)
        wait_until(lambda: plates() == 2)
        assert [plates() for _ in range(3)] == [2, 2, 2]
        assert metrics("profile_bypassed", camera="gate") == 1

        (profiles / "gate.json").unlink()
        wait_until(lambda: metrics("profile_bypassed") == 0)
    messages = [line["message"] for line in parse_json_lines(server.log.read_text())]
    assert "broken profile" in messages
    assert sum("another shape" in message for message in messages) == 1
    assert any("outside the profile" in message for message in messages)
