"""Against Home Assistant itself, with the walk-through's automation."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from app.domain.cameras import Camera
from app.domain.events import NewEvent
from tests.processes import ROOT, find_free_port, run_process, wait_until
from tests.sites import open_site, run_mosquitto
from tests.support import skip_unless

PYTHON = os.environ.get("HOME_ASSISTANT_PYTHON")


@pytest.mark.slow
def test_it_discovers_the_cameras_and_opens_the_barrier_for_staff_in_time(tmp_path):
    skip_unless(PYTHON, "HOME_ASSISTANT_PYTHON: see docs/development.md")
    automation = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/car-park.md").read_text(), re.S)[1]
    (tmp_path / "configuration.yaml").write_text("{}")
    port, driver = find_free_port(), Path(__file__).with_name("home_assistant_driver.py")
    command = PYTHON, driver, tmp_path, find_free_port(), port, automation
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}

    def ask(line=b"\n"):
        home.stdin.write(line)
        return json.loads(home.stdout.readline())

    with (
        run_mosquitto(tmp_path, port),
        run_process(command, tmp_path / "home.log", **pipes) as home,
    ):
        with open_site(deliver=True, data=tmp_path, mqtt_url=f"mqtt://127.0.0.1:{port}") as site:
            for camera in ("in", "Tor süd"):
                site.put_camera(camera, Camera())
            site.put_list("staff", "AB123", "EF789")
            site.put_list("banned", "GH012")
            sensors = "sensor.in_last_plate", "sensor.in_plate_in_view"
            wait_until(lambda: list(map(ask().get, sensors)) == ["unknown"] * 2)
            assert ask(b"attach\n")["devices"] == ["Tor süd", "in"]

            def has_shown():
                site.record_event("in", "read", "CD456", scene=b"a scene")
                return ask().get("image.in_last_vehicle") == "a scene"

            wait_until(has_shown)  # Home Assistant subscribes a little after it discovers
            with site.lock_camera("in") as transaction:
                late = {"event": "read", "vehicle": "late", "text": "EF789", "text_score": 0.99}
                site.record_events(transaction, [NewEvent(late)], site.get_timestamp() - 60)
            for text in ("GH012", "AB123"):
                site.record_event("in", "read", text, vehicle=text)
            wait_until(lambda: list(map(ask().get, sensors)) == ["AB123"] * 2)
            site.record_event("in", "left", "AB123", vehicle="AB123")
            wait_until(lambda: list(map(ask().get, sensors)) == ["AB123", "unknown"])
            assert (ask()["fired"], ask()["opened"]) == (["GH012", "AB123"], [["cover.barrier"]])

            site.delete_camera("Tor süd")
            wait_until(lambda: ask()["devices"] == ["in"])
        wait_until(lambda: ask()["sensor.in_last_plate"] == "unavailable")
        home.stdin.close()
    assert "ERROR" not in (tmp_path / "home.log").read_text()
