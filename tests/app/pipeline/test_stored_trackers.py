"""From pushed frames to stored events, on a simulated clock."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from app.db import schema
from app.domain.camera_status import get_preview_jpeg
from app.domain.cameras import Camera
from app.domain.corrections import correct_vehicle_text
from app.domain.events import get_event_image
from app.pipeline.detected_frames import PushedFrame
from app.pipeline.push_ingest import PushIngest
from app.pipeline.push_jobs import create_pushed_frame
from app.pipeline.stored_trackers import StoredTrackers
from app.pipeline.zone_occupancy import get_zone_states
from app.workers.jobs import JobInput
from plate_locator import Locator, Options, Picture, Profile, encode
from tests.gates import build_result
from tests.sites import DAY, dump_stored_bytes, open_site

BAYS = Profile(
    version=2,
    frame={"width": 1280, "height": 720},
    zones=[
        {"name": name, "bay": True, "zone": [[x, 0], [x + 400, 0], [x + 400, 720], [x, 720]]}
        for name, x in (("A", 0), ("B", 400), ("C", 800))
    ],
)


def create_trackers(site):
    return StoredTrackers(site, lambda camera: camera.profile)


def push(site, *texts, scene=b"scene", sharpness=1.0, ago=0):
    """A frame with one plate in each of the first bays."""
    crops = dict(enumerate(text.encode() for text in texts))
    frame = PushedFrame(build_result(*texts), [sharpness] * len(texts), scene, crops, scene)
    create_trackers(site).track_push("gate", [frame], site.clock() - ago)


def get_event_kinds(site):
    return [event["event"] for event in reversed(site.find_events())]


def count_rows(site, table):
    with site.database.read_transaction() as db:
        return db.scalar(select(func.count()).select_from(table))


def get_occupants(site):
    with site.database.read_transaction() as db:
        zones = get_zone_states(db, "gate", lambda camera: camera.profile)
    return [zone["occupant"] and zone["occupant"]["text"] for zone in zones]


def test_left_has_the_best_images_and_none_is_held_after_it(site):
    site.put_camera("gate", Camera())
    for scene, sharpness in ((b"far", 0.3), (b"clear", 1.0), (b"blurred", 0.1)):
        site.clock.seconds += 0.2
        push(site, "AB1234", scene=scene, sharpness=sharpness)
    site.clock.seconds += 2.9
    create_trackers(site).expire_tracks()
    assert (get_event_kinds(site), count_rows(site, schema.held_pictures)) == (
        ["appeared", "read"],
        2,
    )
    site.clock.seconds += 0.2
    create_trackers(site).expire_tracks()
    with site.database.read_transaction() as db:
        scenes = [get_event_image(db, int(event["id"]), "scene") for event in site.find_events()]
        assert (scenes, get_preview_jpeg(db, "gate")) == ([b"clear", b"far", b"far"], b"blurred")
    assert count_rows(site, schema.held_pictures) == 0


def test_after_a_restart_many_replicas_give_one_left_at_the_time_that_it_was_due(storage):
    with open_site(**storage) as first:
        first.put_camera("gate", Camera())
        push(first, "AB1234")
    first.clock.seconds += 600

    def replica(_):
        with open_site(first.clock, **storage) as site:
            create_trackers(site).expire_tracks()
            return site.find_events()

    with ThreadPoolExecutor(4) as pool:
        left, read, _ = list(pool.map(replica, range(4)))[-1]
    assert (read["time"][11:19], left["time"][11:19]) == ("12:00:00", "12:00:03")


def test_an_out_of_order_push_keeps_the_events_in_order(site):
    site.put_camera("gate", Camera())
    push(site, "AB1234")
    push(site, "AB1234", "CD5678", ago=1)
    assert [event["text"] for event in site.find_events()] == ["CD5678"] * 2 + ["AB1234"] * 2


def test_frames_that_waited_long_for_a_worker_are_still_one_vehicle(site):
    site.put_camera("gate", Camera())
    for _ in range(3):
        push(site, "AB1234", ago=5)
        site.clock.seconds += 0.2
        create_trackers(site).expire_tracks()
    assert get_event_kinds(site) == ["appeared", "read"]


def test_tracks_in_bays_have_no_timeout_until_the_bays_are_removed(site):
    site.put_camera("gate", Camera(profile=BAYS))
    assert get_occupants(site) == [None] * 3
    push(site, "AB1234", "CD5678")
    site.clock.seconds += DAY
    create_trackers(site).expire_tracks()
    assert get_occupants(site) == ["AB1234", "CD5678", None]
    assert count_rows(site, schema.held_pictures) == 3  # the two share their scene
    site.put_camera("gate", Camera())
    create_trackers(site).expire_tracks()
    assert get_event_kinds(site).count("left") == 2


@pytest.mark.parametrize("how", ["erasing", "retention", "removal"])
def test_held_images_and_tracker_state_are_deleted_too(site, how):
    site.put_camera("gate", Camera(profile=BAYS))
    push(site, "AB1234")
    site.run_maintenance()
    assert (count_rows(site, schema.held_pictures), count_rows(site, schema.last_frames)) == (2, 1)
    if how == "erasing":
        site.erase_plate("AB1234")
    elif how == "retention":
        site.clock.seconds += 31 * DAY
        site.run_maintenance()
    else:
        site.delete_camera("gate")
    assert (count_rows(site, schema.held_pictures), count_rows(site, schema.last_frames)) == (0, 0)
    with site.database.read_transaction() as db:
        assert "AB1234" not in str(db.scalar(select(schema.cameras.c.state)))


def test_a_vehicle_after_erasing_is_not_taken_for_an_earlier_one(site):
    site.put_camera("gate", Camera())
    for text in ("CD5678", "AB1234"):
        site.clock.seconds += 60
        push(site, text)
    site.erase_plate("AB1234")
    push(site, "EF9012")
    assert len({event["vehicle"] for event in site.find_events()}) == 2


@pytest.mark.parametrize("erased", ["AB1234", "XY1111"])
def test_erasing_a_plate_in_view_leaves_the_other_vehicles_as_they_were(site, erased):
    site.put_camera("gate", Camera(profile=BAYS))
    push(site, "CD5678", "AB1234", scene=b"both plates")
    with site.database.write_transaction() as db:
        correct_vehicle_text(
            db, int(site.find_events(text="AB1234")[0]["id"]), "XY1111", site.get_timestamp_us()
        )
    site.erase_plate(erased)
    assert get_occupants(site) == ["CD5678", None, None]
    assert not any(trace in dump_stored_bytes(site) for trace in (b"AB1234", b"both plates"))
    push(site, "CD5678")
    create_trackers(site).finish_tracks("gate")
    assert get_event_kinds(site) == ["appeared", "read", "left"]
    with site.database.read_transaction() as db:
        assert get_event_image(db, int(site.find_events()[0]["id"]), "crop") == b"CD5678"


def test_a_frame_is_decoded_in_colour_only_if_one_of_its_images_is_kept(site, jpeg, monkeypatch):
    decoded, bgr = [], Picture.bgr
    monkeypatch.setattr(Picture, "bgr", lambda self: decoded.append(self) or bgr(self))
    site.put_camera("gate", Camera())
    first, same, second = frames = [
        create_pushed_frame(Picture(jpeg), build_result(*texts))
        for texts in (["AB1234"], ["AB1234"], ["AB1234", "CD5678"])
    ]
    for frame in frames:
        create_trackers(site).track_push("gate", [frame], site.clock())
    assert (len(decoded), same.crop_jpegs, same.scene_jpeg, same.preview_jpeg) == (2, {}, b"", jpeg)
    with site.database.read_transaction() as db:
        crops = [
            get_event_image(db, int(each["id"]), "crop") for each in site.find_events(event="read")
        ]
    assert crops == [second.crop_jpegs[1], first.crop_jpegs[0]]


class InProcessPool:
    def __init__(self):
        self.job_count = 0

    async def run(self, job, job_input, is_admitted):
        self.job_count += 1
        return job(Locator(), job_input)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_push_takes_one_job_even_if_the_tracker_changes_meanwhile(site, bgr, suffix):
    pool, trackers = InProcessPool(), create_trackers(site)
    ingest = PushIngest(site, trackers, pool)

    async def push_during_finish():
        push = await ingest.begin_push("gate")
        await ingest.detect_plates(push, JobInput(Picture(encode(bgr, suffix)), Options(read=True)))
        trackers.finish_tracks("gate")
        await ingest.store_push(push)

    site.put_camera("gate", Camera())
    for _ in range(2):
        asyncio.run(push_during_finish())
    trackers.finish_tracks("gate")
    assert [bool(event["crop"]) for event in site.find_events(event="left")] == [True] * 4
    assert pool.job_count == 2


@pytest.mark.parametrize(("suffix", "expected_decode_count"), [(".jpg", 2), (".png", 0)])
def test_the_main_process_decodes_only_jpegs_and_outside_transactions(
    site, bgr, monkeypatch, suffix, expected_decode_count
):
    site.put_camera("gate", Camera())
    frames = [
        create_pushed_frame(Picture(encode(bgr, suffix)), build_result(*texts))
        for texts in (["AB1234"], ["AB1234", "CD5678"])
    ]
    decoded, decode = [], Picture.bgr

    def lock_camera_and_decode(image):
        with site.lock_camera("gate"):  # times out if the push holds the lock
            decoded.append(image)
        return decode(image)

    monkeypatch.setattr(Picture, "bgr", lock_camera_and_decode)
    create_trackers(site).track_push("gate", frames, site.clock())
    assert len(decoded) == expected_decode_count
    assert get_event_kinds(site) == ["appeared", "read"] * 2
