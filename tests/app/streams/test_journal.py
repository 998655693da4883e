"""A stream's checkpoints, from its tracker to the database, through crashes and takeovers."""

import fcntl
import stat

import pytest

from app.domain.camera_state import get_tracker_json
from app.domain.cameras import Camera
from app.domain.checkpoints import Checkpoint, serialize_events
from app.domain.events import get_event_image
from app.pipeline.stored_trackers import StoredTrackers
from app.streams.journal import Journal, Origin
from app.streams.journal_replay import StateConflictError, replay_journal
from app.streams.orphaned_journals import OrphanedJournals
from plate_locator.tracking import Session
from tests.gates import build_expected_events, build_result
from tests.sites import dump_stored_bytes

A, B, C = "AB1234", "CD5678", "EF9012"


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "own/unstored"


class Stream:
    """Simulates one replica that pulls the camera `gate`, from its stored tracker state."""

    def __init__(self, site, directory, max_bytes=10**9):
        site.put_camera("gate", Camera(role="entry", url="rtsp://127.0.0.1:1/gate"))
        with site.lock_camera("gate") as transaction:
            self.session = Session(saved=get_tracker_json(transaction.state))
            origin = Origin.from_state(transaction.state)
        self.site, self.journal = site, Journal.create(directory, "gate", origin, max_bytes)

    def track_frame(self, *texts, seconds=0.5):
        self.site.clock.seconds += seconds
        now, session = self.site.clock(), self.session
        step = session.update(build_result(*texts), now)
        scene = b"\xff" + " and ".join(texts).encode()
        pictures = {kept.number: (kept.plate.text.encode(), scene) for kept in step.keep}
        saved, events = session.to_json(), serialize_events(step.events)
        self.journal.add(Checkpoint(now, saved, session.due, events, pictures, step.release))
        return self

    def expire_tracks(self, *staying):
        """Long enough for those that are not `staying` to get their `left`."""
        for _ in range(3):
            self.track_frame(*staying, seconds=10)
        return self

    def replay(self):
        replay_journal(self.site, self.journal)
        return self

    def abandon_journal(self):
        self.journal.flush_to_file()
        self.journal.close()


def group_events_by_vehicle(site):
    events_by_vehicle = {}
    for event in reversed(site.find_events()):
        events_by_vehicle.setdefault(event["vehicle"], []).append((event["event"], event["text"]))
    return list(events_by_vehicle.values())


def test_an_orphaned_journal_is_replayed_once_with_its_own_timestamps(site, directory):
    stream = (
        Stream(site, directory)
        .track_frame(A)
        .replay()
        .expire_tracks()
        .track_frame(B)
        .expire_tracks()
        .track_frame(C)
    )
    stream.journal.flush_to_file()
    (file,) = directory.iterdir()
    assert [stat.S_IMODE(p.stat().st_mode) for p in (file, directory)] == [0o600, 0o700]
    OrphanedJournals(site, directory).replay_all()
    # Its process still has the file.
    assert group_events_by_vehicle(site) == [build_expected_events(A)[:2]]

    stream.abandon_journal()
    site.clock.seconds += 60
    for content in [file.read_bytes() + b'{"camera": "ga'] * 2:
        file.write_bytes(content)
        StoredTrackers(site, lambda _: None).expire_tracks()
        OrphanedJournals(site, directory).replay_all()
        assert group_events_by_vehicle(site) == [
            build_expected_events(A),
            build_expected_events(B),
            build_expected_events(C)[:2],
        ]
        assert not file.exists()
    assert site.find_events()[0]["time"][11:19] == "12:01:01"
    with site.database.read_transaction() as db:
        assert get_event_image(db, int(site.find_events(text=B)[0]["id"]), "crop") == B.encode()
    Stream(site, directory).track_frame(C).replay()
    assert group_events_by_vehicle(site) == [
        build_expected_events(A),
        build_expected_events(B),
        build_expected_events(C)[:2],
    ]


def test_a_file_that_its_owner_deletes_concurrently_is_not_adopted(site, directory, monkeypatch):
    stream, flock = Stream(site, directory).track_frame(A), fcntl.flock
    stream.journal.flush_to_file()

    def store_and_lock(*args):
        monkeypatch.undo()  # storing takes locks too
        stream.replay()
        flock(*args)

    monkeypatch.setattr(fcntl, "flock", store_and_lock)
    assert Journal.open_orphaned(*directory.iterdir()) is None


def test_a_vehicle_that_the_service_ended_meanwhile_leaves_once(site, directory):
    stream = Stream(site, directory).track_frame(A).replay()
    vehicles = StoredTrackers(site, lambda _: None)
    stream.expire_tracks().track_frame(B).expire_tracks()
    for _ in range(2):
        site.clock.seconds += 600
        vehicles.expire_tracks()
    assert group_events_by_vehicle(site) == [build_expected_events(A)]
    stream.replay()
    assert sorted(group_events_by_vehicle(site)) == [
        build_expected_events(A),
        build_expected_events(B),
    ]


def test_reconciliation_after_a_takeover_gives_each_vehicle_one_set_of_events(site, directory):
    first = (
        Stream(site, directory)
        .track_frame(A)
        .replay()
        .expire_tracks()
        .track_frame(B)
        .expire_tracks()
    )
    second = Stream(site, directory)
    # Both see the one, and the other has gone when the second connects.
    first.track_frame(C, "GH3456")
    second.track_frame(C).replay()
    with pytest.raises(StateConflictError):
        first.replay()
    first.abandon_journal()
    (file,) = directory.iterdir()
    content = file.read_bytes()
    site.clock.seconds += 10
    for _ in range(2):
        file.write_bytes(content)
        OrphanedJournals(site, directory).replay_all()
    assert build_expected_events(C)[:2] in group_events_by_vehicle(site)
    second.expire_tracks().replay()
    assert sorted(group_events_by_vehicle(site)) == list(
        map(build_expected_events, (A, B, C, "GH3456"))
    )
    assert [visit["status"] for visit in site.find_visits()] == ["inside"] * 4


def test_over_max_bytes_checkpoints_wait_in_memory_and_in_order(site, directory):
    stream = (
        Stream(site, directory, max_bytes=1)
        .track_frame(A)
        .expire_tracks()
        .track_frame(B)
        .expire_tracks()
    )
    orphaned_journals = OrphanedJournals(site, directory)
    orphaned_journals.adopt_journal(stream.journal)
    assert len(stream.journal.get_buffered()) == 7
    orphaned_journals.replay_all()
    assert (group_events_by_vehicle(site), list(directory.iterdir())) == (
        [build_expected_events(A), build_expected_events(B)],
        [],
    )


def test_a_plate_erased_in_view_stays_erased_and_other_tracks_continue(site, directory):
    stream = Stream(site, directory).track_frame(A, B).replay().track_frame(A, B, C)
    site.erase_plate(A)
    stream.replay().track_frame(A, B, C).replay()
    assert A.encode() not in dump_stored_bytes(site)
    for _ in range(30):
        stream.track_frame(seconds=1)
    stream.replay()
    assert group_events_by_vehicle(site) == [build_expected_events(B), build_expected_events(C)]


@pytest.mark.parametrize("has_conflict", [False, True])
def test_erasing_reaches_the_events_that_wait_in_a_file(site, directory, has_conflict):
    stream = (
        Stream(site, directory)
        .track_frame(A, B)
        .expire_tracks()
        .track_frame(C)
        .expire_tracks()
        .track_frame(A)
    )
    site.erase_plate(A)
    stream.expire_tracks().abandon_journal()
    if has_conflict:
        Stream(site, directory).track_frame().replay()
    site.clock.seconds += 60
    OrphanedJournals(site, directory).replay_all()
    assert (group_events_by_vehicle(site), list(directory.iterdir())) == (
        [build_expected_events(B), build_expected_events(C)],
        [],
    )
    assert [bool(site.find_events(text=text)[0]["scene"]) for text in (B, C)] == [False, True]
    assert A.encode() not in dump_stored_bytes(site)


def test_a_plate_that_comes_again_after_its_erasure_is_recorded(site, directory):
    stream = Stream(site, directory).track_frame(A).expire_tracks()
    site.erase_plate(A)
    stream.track_frame(A).expire_tracks().replay()
    assert group_events_by_vehicle(site) == [build_expected_events(A)]
