"""A data directory that commit eae3d63 wrote must open without loss. Never write it again.

It has two pushing cameras and a pulled one, each with vehicles in view, and a webhook that has
received nothing. The pulled camera's last nine checkpoints are in a journal. Its images are short
strings. `expected.json` is what that commit itself made of the directory a minute later.
"""

import base64
import json
import shutil
from pathlib import Path

import pytest
from sqlalchemy import select

from app.db.schema import cameras
from app.domain.events import get_event_image
from app.pipeline.stored_trackers import StoredTrackers
from app.pipeline.zone_occupancy import get_bays
from app.streams.orphaned_journals import OrphanedJournals
from plate_locator.tracking import Session
from tests.processes import wait_until
from tests.sites import SimulatedClock, open_site
from tests.support import run_webhook_receiver

STORED_DIRECTORY = Path(__file__).with_name("data-eae3d63")
EXPECTED = json.loads((STORED_DIRECTORY / "expected.json").read_text())


@pytest.fixture
def data_directory(tmp_path):
    return shutil.copytree(STORED_DIRECTORY, tmp_path / "data")


def get_profile(camera):
    return camera.profile


def test_stored_trackers_load_with_every_field(data_directory):
    """A key that the tracker no longer knows would be dropped without an error."""
    with open_site(data=data_directory) as site, site.database.read_transaction() as db:
        trackers = [state["session"] for state in db.scalars(select(cameras.c.state))]
    (journal,) = (data_directory / "unstored").iterdir()
    lines = map(json.loads, journal.read_text().splitlines())
    trackers += [json.loads(line["progress"]["saved"]) for line in lines]
    assert len(trackers) == 3 + 9
    for tracker in trackers:
        assert json.loads(Session(saved=json.dumps(tracker)).to_json()) == tracker


def test_vehicles_in_view_the_journal_and_waiting_deliveries_all_resume(data_directory):
    clock = SimulatedClock()
    clock.seconds = EXPECTED["timestamp"]
    settings = {"data": data_directory, "webhook_secret": "s", "webhook_pictures": True}
    with (
        run_webhook_receiver() as (url, received),
        open_site(clock, deliver=True, webhook_url=url, **settings) as site,
    ):
        OrphanedJournals(site, data_directory / "unstored").replay_all()
        with site.database.read_transaction() as db:
            assert get_bays(db, get_profile) == EXPECTED["bays"]
        for camera in ("bays", "entry", "exit"):
            StoredTrackers(site, get_profile).finish_tracks(camera)

        assert list((data_directory / "unstored").iterdir()) == []
        assert site.find_events() == EXPECTED["events"]
        assert site.find_visits() == EXPECTED["visits"]
        with site.database.read_transaction() as db:
            for event_id, images in EXPECTED["images"].items():
                stored = [get_event_image(db, int(event_id), kind) for kind in ("crop", "scene")]
                assert [image.decode() for image in stored] == images
        wait_until(lambda: site.count_waiting() == {"webhook": 0})

    deliveries = {each["id"]: each for each in (json.loads(body) for _, body in received)}
    assert len(received) == len(EXPECTED["events"])
    for event in EXPECTED["events"]:
        delivery = deliveries[event["id"]]
        assert event.items() <= delivery.items()
        images = [base64.b64decode(delivery[f"{kind}_base64"]) for kind in ("crop", "scene")]
        assert [image.decode() for image in images] == EXPECTED["images"][event["id"]]
