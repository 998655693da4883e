import base64
import html
import json
import shutil

import cv2
import httpx
import numpy as np
import pytest
from deepstack.core import DeepstackException, DeepstackObject

from plate_locator import Redactor, encode
from plate_locator.models.model_set import SHIPPED_MODELS
from tests.processes import run_service
from tests.support import KEY, SAMPLES, run_http_server

LEFT_HALF = [[[0, 0], [640, 0], [640, 720], [0, 720]]]


def b64(data):
    return base64.b64encode(data).decode()


def decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


WAYS = {
    "no content type": lambda jpeg: {"content": jpeg},
    **{
        f"raw as {kind}": lambda jpeg, kind=kind: {
            "content": jpeg,
            "headers": {"Content-Type": kind},
        }
        for kind in (
            "image/png",
            "application/json",
            "application/x-www-form-urlencoded",
            "multipart/form-data",
        )
    },
    "offering HTTP/2, as Java does": lambda jpeg: {
        "content": jpeg,
        "headers": {"Connection": "Upgrade", "Upgrade": "h2c"},
    },
    "chunked": lambda jpeg: {"content": iter([jpeg[:100], jpeg[100:]])},
    "form": lambda jpeg: {"files": {"any name": ("ü.jpg", jpeg)}, "data": {"note": "hello"}},
    "base64 in a form": lambda jpeg: {"files": {"image": (None, b64(jpeg))}},
    "url-encoded": lambda jpeg: {"data": {"image": b64(jpeg), "note": "a=b&c"}},
    "bare base64": lambda jpeg: {"content": b64(jpeg)},
    "names of its own": lambda jpeg: {"content": jpeg, "params": {"speed": 42, "location": "gate"}},
    "json": lambda jpeg: {"json": {"image": b64(jpeg)}},
    "data url": lambda jpeg: {"json": {"image": "data:image/jpeg;base64," + b64(jpeg)}},
    "wrapped": lambda jpeg: {"json": {"image": base64.encodebytes(jpeg).decode()}},
    "url-safe": lambda jpeg: {
        "json": {"image": base64.urlsafe_b64encode(jpeg).decode().rstrip("=")}
    },
    "byte-order mark": lambda jpeg: {
        "content": json.dumps({"image": b64(jpeg)}).encode("utf-8-sig")
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_every_upload_format_gives_the_librarys_result(client, jpeg, expected, way):
    reply = client.post("/v1/locate", **WAYS[way](jpeg)).json()
    assert reply == expected.to_dict() | {"elapsed_ms": reply["elapsed_ms"]}


def test_options_by_query_form_and_json(client, jpeg, locator):
    wanted = locator.locate(jpeg, preset="fast", include=LEFT_HALF).to_dict()["plates"]
    text = {"preset": "fast", "include": json.dumps(LEFT_HALF)}
    for request in (
        {"content": jpeg, "params": text},
        {"files": {"image": jpeg}, "data": text},
        {"json": {"image": b64(jpeg), "preset": "fast", "include": LEFT_HALF}},
    ):
        assert client.post("/v1/locate", **request).json()["plates"] == wanted
    assert len(wanted) == 1


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({}, 400, "no picture"),
        ({"json": {"images": "abc"}}, 400, "must be a list"),
        ({"content": b"hello"}, 400, "not a JPEG"),
        ({"content": b'{"image": '}, 400, "JSON is not valid"),
        ({"json": {"image": 5}}, 400, "base64 string"),
        ({"json": {"image": "é"}}, 400, "not valid base64"),
        ({"files": [("a", b"1"), ("b", b"2")]}, 400, "batch"),
        (
            {"content": b"junk", "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
            400,
            "multipart",
        ),
        ({"content": b"x", "params": {"min_score": 5}}, 422, "min_score"),
        ({"content": b"x", "params": {"minscore": 0.5}}, 422, "did you mean 'min_score'"),
        ({"content": b"x", "params": {"profile": "../gate"}}, 422, "--profiles"),
        ({"content": b"x", "params": {"profil": "gate"}}, 422, "did you mean 'profile'"),
        ({"content": b"x", "params": {"models": "mine"}}, 422, "--models"),
        ({"json": {"image": "AAAA", "images": ["AAAA"]}}, 400, "batch"),
        ({"content": b"x", "params": {"include": "[["}}, 422, "include"),
        ({"content": b'{"a":' + b"[" * 5000}, 400, "nested too deeply"),
        ({"content": b'{"a":[' + b"[]," * 200_000}, 413, "values"),
    ],
)
def test_errors_have_one_shape(client, request_, status, cause):
    reply = client.post("/v1/locate", **request_)
    assert (reply.status_code, set(reply.json()["error"])) == (status, {"code", "message"})
    assert cause in reply.json()["error"]["message"]


def test_zones_given_twice_both_count(client, jpeg):
    right_half = [[[x + 640, y] for x, y in LEFT_HALF[0]]]
    zones = [("exclude", json.dumps(each)) for each in (LEFT_HALF, right_half)]
    assert client.post("/v1/locate", content=jpeg, params=zones).json()["plates"] == []


@pytest.mark.slow
def test_every_route_obeys_a_profile_and_the_services_networks(tmp_path, jpeg, bgr):
    (profiles := tmp_path / "profiles").mkdir()
    profile = {"version": 1, "frame": {"width": 1280, "height": 720}, "include": LEFT_HALF}
    (profiles / "left.json").write_text(json.dumps(profile))
    models = shutil.copytree(SHIPPED_MODELS, tmp_path / "models")
    manifest = json.loads((models / "manifest.json").read_text())
    manifest["detector"]["min_score"] = 0.999
    (models / "manifest.json").write_text(json.dumps(manifest))
    with (
        run_service(tmp_path, workers=1, profiles=profiles, models=models) as server,
        httpx.Client(base_url=server.url + "/v1", timeout=60) as client,
    ):

        def post(route, content=jpeg, **params):
            return client.post(route, content=content, params={"min_score": 0.8, **params})

        assert post("locate", min_score="").json()["plates"] == []
        assert '"frameScore": 0.999' in html.unescape(httpx.get(server.url).text)
        for name, count in (("", 2), ("left", 1)):
            for route in ("locate", "crops", "explain", "cameras/gate/frames"):
                assert len(post(route, profile=name).json()["plates"]) == count
            assert post("draw", profile=name).headers["x-plate-count"] == str(count)
            assert post("redact", profile=name).headers["x-plate-count"] == "2"
            (result,) = post("locate/batch", profile=name).json()["results"]
            assert len(result["plates"]) == count
            assert post("vision/detection", profile=name).json()["count"] == count
        assert len(post("locate", profile=json.dumps(profile)).json()["plates"]) == 1
        in_json = json.dumps({"image": b64(jpeg), "profile": profile})
        assert len(post("locate", in_json).json()["plates"]) == 1
        assert post("locate", profile="{").json()["error"]["code"] == "bad_profile"
        other_shape = post("locate", encode(bgr[:, :900]), profile="left")
        assert other_shape.json()["error"]["code"] == "profile_mismatch"
        assert post("locate/batch", profile="none").json()["error"]["code"] == "unknown_profile"


def test_unknown_routes_use_the_error_format(client):
    assert client.get("/nothing").json()["error"]["code"] == "not_found"
    assert client.get("/v1/locate").json()["error"]["code"] == "method_not_allowed"


def test_a_url_is_never_fetched(client):
    visits = []
    with run_http_server(visits.append) as url:
        assert [
            client.post("/v1/locate", json={name: url}).status_code for name in ("image", "url")
        ] == [400, 400]
    assert visits == []


def test_a_batch_reports_each_on_its_own(client, jpeg):
    pictures = [jpeg, jpeg[:5000], b"", (SAMPLES / "no-car.jpg").read_bytes()]
    for request in (
        {"files": [("images", each) for each in pictures]},
        {"json": {"images": list(map(b64, pictures))}},
    ):
        two, cut, empty, none = client.post("/v1/locate/batch", **request).json()["results"]
        assert (len(two["plates"]), none["plates"]) == (2, [])
        assert "truncated" in cut["error"]["message"]
        assert "empty" in empty["error"]["message"]


def test_one_bad_base64_does_not_spoil_a_batch(client, jpeg):
    results = client.post("/v1/locate/batch", json={"images": ["é", None, b64(jpeg)]}).json()[
        "results"
    ]
    assert ["error" in each for each in results] == [True, True, False]


def test_redaction_is_the_librarys(client, jpeg, locator):
    zone = [[0, 0], [99, 0], [0, 99]]
    query = {"format": "png", "style": "blur", "margin": 0.3, "add": str([zone])}
    reply = client.post("/v1/redact", content=jpeg, params=query)
    redactor = Redactor(locator, style="blur", margin=0.3, add=[zone])
    assert reply.content == redactor.file(jpeg, "png").data
    for wrong in (
        "style=none",
        "keep_location=perhaps",
        "protect=[[1]]",
        "protekt=1",
        "format=pdf",
    ):
        assert client.post(f"/v1/redact?{wrong}", content=jpeg).status_code == 422


def test_redaction_keeps_the_format_and_its_pages_or_refuses(client, bgr):
    def tiff(*pages):
        return cv2.imencodemulti(".tiff", pages)[1].tobytes()

    two = tiff(bgr[400:640, 800:1120], bgr[400:640, 140:460])
    reply = client.post("/v1/redact", content=two)
    assert reply.headers["content-type"] == "image/tiff"
    assert int(reply.headers["x-plate-count"]) >= 2
    assert len(cv2.imdecodemulti(np.frombuffer(reply.content, np.uint8), 1)[1]) == 2
    assert "2 pages cannot be kept" in client.post("/v1/redact?format=png", content=two).text
    assert "over 100 pages" in client.post("/v1/redact", content=tiff(*[bgr[:8, :8]] * 101)).text


def test_image_routes_return_images(client, jpeg, bgr):
    drawn = client.post("/v1/draw", content=jpeg)
    assert (drawn.headers["content-type"], drawn.headers["x-plate-count"]) == ("image/jpeg", "2")
    assert decoded(drawn.content).shape == bgr.shape
    crops = [
        decoded(base64.b64decode(each["crop"]))
        for each in client.post("/v1/crops", content=jpeg).json()["plates"]
    ]
    assert [crop.shape[1] > crop.shape[0] >= 64 for crop in crops] == [True, True]


def test_explain_traces_a_frame_of_several_tiles(client, bgr):
    reply = client.post("/v1/explain", content=encode(cv2.resize(bgr, (3840, 2160)))).json()
    assert sum(each["kept"] for each in reply["trace"]["candidates"]) == len(reply["plates"]) == 2
    assert len(reply["trace"]["iterations"]) > 1
    for subswarms in reply["trace"]["iterations"]:
        assert len({each["id"] for each in subswarms}) == len(subswarms)


@pytest.mark.parametrize("model", ["", "license-plate"])
def test_the_real_deepstack_client(server, jpeg, expected, model):
    def detect(key, picture, **options):
        return DeepstackObject(server.host, server.port, key, custom_model=model, **options).detect(
            picture
        )

    found = detect(KEY, jpeg)
    assert [(p["x_min"], p["y_min"], p["x_max"], p["y_max"]) for p in found] == [
        p.box.xyxy for p in expected.plates
    ]
    assert detect(KEY, jpeg, min_confidence=1) == []
    assert (
        len(detect(KEY, encode(np.tile(cv2.imread(str(SAMPLES / "many-cars.jpg")), (2, 1, 1)))))
        == 20
    )
    with pytest.raises(DeepstackException, match="401"):
        detect("", jpeg)


def test_deepstack_errors_and_model_list(client):
    reply = client.post(
        "/v1/vision/detection", files={"image": b"junk"}, data={"min_confidence": "high"}
    )
    assert (reply.status_code, reply.json()["success"], type(reply.json()["error"])) == (
        400,
        False,
        str,
    )
    del client.headers["Authorization"]
    assert client.post("/v1/vision/custom/list", data={"api_key": KEY}).json() == {
        "success": True,
        "models": ["license-plate"],
    }
