"""Plates' text over HTTP. What a text should be is the library's matter, so it is the reference."""

import base64
import json

import codeprojectai.core as codeproject
import cv2
import httpx
import pytest

from plate_locator import draw, encode
from tests.processes import run_service, wait_until
from tests.support import KEY, SAMPLES, run_webhook_receiver

MANY_CARS = cv2.imread(str(SAMPLES / "many-cars.jpg"))


@pytest.fixture(scope="module")
def scene(locator):
    """Plates that can be read, and one that the frame cuts."""
    box = max((plate.box for plate in locator.locate(MANY_CARS).plates), key=lambda box: box.x)
    picture = encode(MANY_CARS[:, : box.x + box.width * 7 // 10])
    assert {bool(plate.text) for plate in locator.locate(picture, read=True).plates} == {
        True,
        False,
    }
    return picture


@pytest.fixture(scope="module")
def legible(locator, scene):
    def read(**options):
        return [each for each in locator.locate(scene, read=True, **options).plates if each.text]

    return read


def b64(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    "formats", [{"regions": ["de", "us-ca"]}, {"patterns": ["@{1,3}-#{1,4}", "?{7}"]}], ids=str
)
def test_reading_by_query_form_and_json(client, locator, scene, formats):
    options = {"read": True, **formats}
    wanted = locator.locate(scene, **options).to_dict()["plates"]
    assert wanted != locator.locate(scene, read=True).to_dict()["plates"]
    for route in ("/v1/locate", "/v1/cameras/gate/frames"):
        for request in (
            {"content": scene, "params": options},
            {"files": {"image": scene}, "data": options},
            {"json": {"image": b64(scene), **options}},
        ):
            assert client.post(route, **request).json()["plates"] == wanted


def test_regions_between_commas_and_unknown_ones(client, locator, scene):
    reply = client.post("/v1/locate?read=true&regions=de,us-ca", content=scene).json()
    wanted = locator.locate(scene, read=True, regions=["de", "us-ca"])
    assert reply["plates"] == wanted.to_dict()["plates"]
    refused = client.post("/v1/locate?read=true&regions=zz", content=scene)
    assert (refused.status_code, "'zz'" in refused.json()["error"]["message"]) == (422, True)
    own_fields = {"image": b64(scene), "regions": [{"id": 1}], "read": "later"}
    assert client.post("/v1/cameras/gate/frames", json=own_fields).status_code == 200


def test_draw_shows_the_text(client, locator, scene):
    wanted = encode(draw(scene, locator.locate(scene, read=True)), ".png")
    assert client.post("/v1/draw?read=true&format=png", content=scene).content == wanted


def test_settings_turn_reading_on_and_no_text_is_logged(tmp_path, locator, scene, legible):
    formats = {"regions": ["de", "pl"], "patterns": ["@{1,3} #{1,4}", "?{7}"]}
    settings = {name: ",".join(each) for name, each in formats.items()}
    settings |= {"read": "true", "log_level": "debug", "webhook_secret": "s", "workers": 1}
    wanted = locator.locate(scene, read=True, **formats).to_dict()["plates"]
    with (
        run_webhook_receiver() as (url, received),
        run_service(tmp_path, webhook_url=url, **settings) as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
    ):
        for route in ("/v1/locate", "/v1/cameras/gate/frames"):
            assert client.post(route, content=scene).json()["plates"] == wanted
        unread = client.post("/v1/locate?read=false", content=scene).json()["plates"]
        assert unread == locator.locate(scene).to_dict()["plates"]
        for route in ("/v1/plate-reader/", "/v1/vision/alpr"):
            assert client.post(route, content=scene).status_code == 200
        wait_until(lambda: received)
        assert json.loads(received[0][1])["plates"] == wanted
        metrics = client.get("/metrics").text
    records = (metrics + server.log.read_text()).upper()
    assert [plate.text for plate in legible(**formats) if plate.text in records] == []


@pytest.mark.parametrize("path", ["/v1/plate-reader/", "/v1/plate-reader"])
def test_plate_recognizer_as_home_assistant_calls_it(server, scene, legible, path):
    fields = {"regions": ["de", "zz"], "camera_id": "drive", "mmc": "True", "config": "{}"}
    reply = httpx.post(
        server.url + path,
        data=fields,
        files={"upload": ("car.jpg", scene)},
        headers={"Authorization": f"Token {KEY}"},
    ).json()
    assert (reply["camera_id"], reply["filename"]) == ("drive", "car.jpg")
    assert reply["usage"]["max_calls"] > reply["usage"]["calls"]
    for result, plate in zip(reply["results"], legible(regions=["de"]), strict=True):
        texts = [plate.text, *(each.text for each in plate.alternatives)]
        assert [each["plate"] for each in result["candidates"]] == [t.lower() for t in texts]
        assert result["plate"] == plate.text.lower()
        assert (result["score"], result["dscore"]) == (plate.text_score, plate.score)
        assert tuple(map(result["box"].get, ("xmin", "ymin", "xmax", "ymax"))) == plate.box.xyxy
        assert (result["region"]["code"], result["vehicle"]["type"]) == ("unknown", "Unknown")
        assert result["orientation"][0]["score"] == 0


def test_plate_recognizer_takes_base64_and_no_url(client, scene, legible):
    fields = {"upload": b64(scene), "regions": "zz", "region": "strict"}
    for request in (
        {"data": fields},
        {"json": fields},
        {"files": {name: (None, value) for name, value in fields.items()}},
    ):
        results = client.post("/v1/plate-reader/", **request).json()["results"]
        assert [each["score"] for each in results] == [plate.text_score for plate in legible()]
    refused = client.post("/v1/plate-reader/", data={"upload_url": f"{client.base_url}/healthz"})
    assert (refused.status_code, "URL" in refused.json()["error"]["message"]) == (400, True)


@pytest.mark.slow
def test_the_real_codeproject_client_from_a_trusted_network(tmp_path, scene, legible):
    plates = legible()
    with run_service(tmp_path, workers=1, api_keys=KEY, trusted_networks="127.0.0.1") as server:

        def predictions(route, least):
            url = f"{server.url}/v1/{route}/alpr"
            return codeproject.process_image(url, scene, least, timeout=60)["predictions"]

        for route in ("vision", "image"):
            for each, plate in zip(predictions(route, 0), plates, strict=True):
                assert (each["plate"], each["label"]) == (plate.text, f"Plate: {plate.text}")
                assert each["confidence"] == plate.text_score
                assert tuple(map(each.get, ("x_min", "y_min", "x_max", "y_max"))) == plate.box.xyxy
        best = max(plate.text_score for plate in plates)
        assert {each["confidence"] for each in predictions("image", best)} == {best}
        form = {"files": {"upload": scene}, "data": {"min_confidence": "high"}}
        refused = httpx.post(f"{server.url}/v1/image/alpr", **form)
        assert (refused.status_code, refused.json()["success"]) == (400, False)
