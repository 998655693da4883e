import csv
import io
import resource
import time
from contextlib import nullcontext

import httpx
import psutil
import pytest

from app.domain.events import NewEvent
from app.domain.retention import EVENT_BYTES, get_stored_bytes
from plate_locator import Picture
from tests.processes import run_service, wait_until
from tests.sites import SimulatedClock, open_site
from tests.support import run_webhook_receiver, sum_metric


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def served(request, tmp_path_factory):
    """A client of a service, and a second process's way into the same record."""
    folder, clock = tmp_path_factory.mktemp("site"), SimulatedClock()
    database = nullcontext()
    if request.param == "postgresql":
        database = request.getfixturevalue("postgresql").database()
    clock.seconds = round(time.time()) - 3600
    with (
        database as url,
        run_service(folder, workers=1, log_level="debug", database_url=url or "") as server,
        httpx.Client(base_url=f"{server.url}/v1", timeout=60) as client,
        open_site(clock, data=folder / "data", database_url=url) as site,
    ):
        yield client, site
    assert not any(secret in server.log.read_text() for secret in ("hunter2", "BMW1234"))


def test_camera_routes_create_read_and_delete(served):
    client, site = served
    profile = {"version": 1, "frame": {"width": 1280, "height": 720}}
    url = "rtsp://user:hunter2@127.0.0.1:1/a"
    given = {"role": "exit", "url": url, "regions": "DE,pl", "rotation": 90, "profile": profile}
    replies = [client.put("/cameras/Tor süd", json=given), client.get("/cameras/Tor süd")]
    replies += [client.put("/cameras/Tor süd", json=replies[1].json()), client.get("/cameras")]
    assert not any("hunter2" in reply.text for reply in replies)
    bodies = [reply.json() for reply in replies]
    shown, *others = (each | {"status": None} for each in [*bodies[:3], *bodies[3]["cameras"]])
    assert others.count(shown) == 3
    assert (shown["id"], shown["regions"], shown["rotation"]) == ("Tor süd", ["de", "pl"], 90)
    assert client.put("/cameras/Tor süd", json={"url": "ftp://a"}).status_code == 422
    assert site.find_camera("Tor süd").url == url
    assert [client.delete("/cameras/Tor süd").status_code for _ in range(2)] == [204, 404]


def test_list_routes_create_read_and_delete(served):
    client, _ = served

    def texts():
        return [plate["text"] for plate in client.get("/lists/guests").json()["plates"]]

    client.put("/lists/guests", json={"forgiving": True, "plates": [{"text": "a-1"}]})
    assert texts() == ["A1"]
    imported = client.put("/lists/guests?dates=dmy", content="Plate;Until\nB 2;01/02/2030\nC3;")
    assert imported.json()["plates"][0]["valid_until"] == "2030-02-01"
    assert client.put("/lists/guests", json=imported.json()).json() == imported.json()
    for bad in ("", "plate\nA1\n-", '{"plates": [{"text": "-"}]}', "{", "{}"):
        assert client.put("/lists/guests", content=bad).status_code in (400, 422)
    client.post("/lists/guests/plates", json={"text": "b-2", "label": "Van"})
    client.post("/lists/guests/plates", json={"text": "D4"})
    assert client.delete("/lists/guests/plates/c-3").status_code == 204
    assert texts() == ["B2", "D4"]
    assert {"name": "guests", "forgiving": True, "count": 2} in client.get("/lists").json()["lists"]
    assert [client.delete("/lists/guests").status_code for _ in range(2)] == [204, 404]


def test_a_vehicle_from_its_entry_to_its_erasure(served, jpeg):
    client, site = served
    client.put("/lists/staff", json={"plates": [{"text": "b-mw 1234", "label": "=1+1"}]})
    read = site.record_vehicle("entry", "BMW1284", scene=jpeg)
    found = client.get("/events", params={"text": "w-12", "event": "read", "camera": ""}).json()
    assert found == {"events": [read], "next": None}
    scene = client.get(read["scene"].removeprefix("/v1"))
    assert (scene.content, scene.headers["content-type"]) == (jpeg, "image/jpeg")
    assert client.get(f"/events?since={read['time']}&text=BMW").json()["events"][1] == read

    corrected = client.patch(f"/events/{read['id']}", json={"text": "b mw 1234"}).json()
    assert (corrected["lists"], corrected["corrected"]["text"]) == (["staff"], "BMW1284")
    rows = list(csv.DictReader(io.StringIO(client.get("/events.csv?list=staff").text[1:])))
    assert [(row["text"], row["labels"]) for row in rows] == [("BMW1234", "'=1+1")] * 3

    inside = client.get("/visits?status=inside").json()
    (visit,) = inside["visits"]
    assert (inside["inside"], visit["entered"], visit["exited"]) == (1, read["time"], None)
    closing = f"/visits/{visit['id']}/close"
    assert client.post(closing, json={"exited": "2001-01-01"}).status_code == 422
    assert client.post(closing).json()["exited"] > read["time"]
    assert "BMW1234,closed" in client.get("/visits.csv").text
    assert client.get("/storage").json()["stored_bytes"] > len(jpeg)

    assert client.delete("/plates/b-mw 1234").json()["events"] == 3
    assert client.get(read["scene"].removeprefix("/v1")).status_code == 404
    assert client.get("/visits").json() == {"visits": [], "next": None, "inside": 0}


def test_an_export_has_every_page(served):
    client, site = served
    site.record_event("yard", "read", None)
    with site.lock_camera("yard") as transaction:
        site.record_events(
            transaction, [NewEvent({"event": "left", "vehicle": f"y{n}"}) for n in range(210)]
        )
    assert len(client.get("/events.csv?camera=yard&limit=1").text.splitlines()) == 212


@pytest.mark.parametrize(
    "query",
    ["camra=a", "limit=201", "since=yesterday", "text=%25", "camera=%00", f"before={2**64}"],
)
def test_a_bad_search_names_its_parameter(served, query):
    error = served[0].get(f"/events?{query}").json()["error"]
    assert (error["code"], error["message"].partition(":")[0]) == (
        "bad_option",
        query.split("=")[0],
    )


def test_a_write_failure_is_reported_and_detection_continues(tmp_path, jpeg):
    with (
        run_webhook_receiver() as (url, received),
        run_service(tmp_path, workers=1, webhook_url=url, webhook_secret="s") as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
    ):

        def push():
            return client.post("/v1/cameras/gate/frames", content=jpeg)

        def limit_files(size):
            process = psutil.Process(server.process.pid)
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        assert push().status_code == 200
        wait_until(lambda: client.get("/v1/delivery").json()["receivers"][0]["delivered"])
        limit_files(16_000)
        refused = push()
        assert (refused.status_code, len(refused.json()["plates"])) == (503, 2)
        assert client.post("/v1/locate", content=jpeg).status_code == 200
        assert sum_metric(client.get("/metrics").text, "storage_failing") == 1
        assert "nothing can be stored" in server.log.read_text()
        limit_files(resource.RLIM_INFINITY)
        assert push().status_code == 200
        assert client.get("/v1/storage").json()["error"] is None
        wait_until(lambda: len(received) == 2)


def test_a_camera_can_be_removed_with_its_records(storage):
    with open_site(**storage, webhook_url="http://127.0.0.1:1", webhook_secret="s") as site:
        site.record_vehicle("entry", "AB1234", scene=b"shared")
        site.record_vehicle("exit", "AB1234", scene=b"its own")
        site.record_vehicle("entry", "CD5678")
        with site.lock_camera("exit") as transaction:
            many = [NewEvent({"event": "left", "vehicle": f"y{n}"}, b"shared") for n in range(110)]
            site.record_events(transaction, many)
        site.delete_camera("exit", with_records=True)
        assert [visit["text"] for visit in site.find_visits()] == ["CD5678"]
        assert [event["camera"] for event in site.find_events()] == ["entry"] * 6
        assert site.count_waiting() == {"webhook": 6}
        with site.database.read_transaction() as db:
            assert get_stored_bytes(db) == 6 * EVENT_BYTES + len(b"shared")


def test_camera_routes_return_what_the_web_ui_shows(served, jpeg):
    client, site = served
    client.put("/cameras/lane", json={"role": "entry"})
    assert client.get("/cameras/lane").json()["status"]["last_vehicle"] is None
    client.post("/cameras/lane/frames", content=jpeg)
    small = client.get("/cameras/lane/frame?width=320")
    assert Picture(small.content).size_wh == (320, 180)
    known = {"If-None-Match": small.headers["ETag"]}
    assert client.get("/cameras/lane/frame?width=320", headers=known).status_code == 304
    assert client.get("/cameras/lane/frame", headers=known).content == jpeg
    client.post("/cameras/lane/frames", content=jpeg)
    assert client.get("/cameras/lane/frame?width=320", headers=known).status_code == 200

    wait_until(lambda: len(site.find_events(camera="lane", event="left")) >= 2)
    shown = {each["id"]: each["status"] for each in client.get("/cameras").json()["cameras"]}
    assert shown["lane"]["last_vehicle"] == site.find_events(camera="lane")[0]
    points = client.get("/occupancy?since=&until=&points=").json()["points"]
    assert points[-1]["inside"] == client.get("/visits").json()["inside"] > 0
    assert client.delete("/cameras/lane").status_code == 204
    assert [client.delete("/cameras/lane?records=true").status_code for _ in "ab"] == [204, 404]
    assert site.find_events(camera="lane") == []
