import stat

import cv2
import pytest

from app.db import demo_names
from app.domain.cameras import Camera
from app.domain.corrections import correct_vehicle_text
from app.pipeline.push_jobs import create_pushed_frame
from app.pipeline.stored_trackers import StoredTrackers
from plate_locator import Picture
from plate_locator.datasets.coco import read_coco
from tests.sites import open_site
from tests.support import SAMPLES, assert_finds, run_cli


def pass_by(site, camera, locator, pixels):
    site.clock.seconds += 60
    site.put_camera(camera, Camera())
    trackers, result = StoredTrackers(site, lambda _: None), locator.locate(pixels, read=True)
    trackers.track_push(
        camera, [create_pushed_frame(Picture(pixels), result)], site.get_timestamp()
    )
    trackers.finish_tracks(camera)


@pytest.mark.slow
def test_export_includes_corrections(storage, tmp_path, locator, bgr):
    one_car = cv2.imread(str(SAMPLES / "one-car.jpg"))
    with open_site(**storage) as site:
        pass_by(site, "gate", locator, one_car)
        with site.database.write_transaction() as db:
            correct_vehicle_text(
                db, int(site.find_events()[0]["id"]), "AB123", site.get_timestamp_us()
            )
        pass_by(site, "yard", locator, cv2.resize(bgr, (3840, 2160)))
        pass_by(site, demo_names.ENTRY, locator, cv2.flip(one_car, 1))

    done = run_cli("export", "--out", out := tmp_path / "set", settings=storage)
    assert "2 pictures, 1 with a corrected text" in done.stdout, done.stderr
    assert stat.S_IMODE(out.stat().st_mode) == 0o700
    corrected, unchecked = read_coco(out)
    assert (corrected.group, corrected.texts, corrected.model_texts) == ("gate", ("AB123",), False)
    assert (unchecked.size_wh, unchecked.model_texts) == ((1920, 1080), True)
    assert "CGK8839" in unchecked.texts
    for photo in (corrected, unchecked):
        assert photo.model_boxes
        assert_finds(locator.locate(photo.path), photo.boxes, 0.7)

    assert "not empty" in run_cli("export", "--out", out, settings=storage).stderr
    run_cli("export", "--out", tmp_path / "one", "--most", 1, settings=storage)
    assert [photo.texts for photo in read_coco(tmp_path / "one")] == [("AB123",)]


@pytest.mark.parametrize(("has_record", "message"), [(False, "no record"), (True, "no picture")])
def test_nothing_to_export(tmp_path, has_record, message):
    if has_record:
        with open_site(data=tmp_path / "data") as site:
            site.record_vehicle("gate", "AB123")
    done = run_cli("export", "--out", tmp_path / "set", settings={"data": tmp_path / "data"})
    assert (done.returncode, message in done.stderr) == (2, True)
    assert not (tmp_path / "set").exists()
