"""The real service, on a small file system that another program fills to the last byte."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.gates import build_expected_events, render_cars, render_empty_road, run_operator
from tests.processes import COMMAND, wait_until
from tests.support import run_http_server, run_webhook_receiver, send_mjpeg


def on_a_small_disk(folder, *command):
    """The command, with a tmpfs at `folder` that only it sees, and that goes when it ends."""
    script = 'mount -t tmpfs -o size=20m tmpfs "$0" && exec "$@"'
    return "unshare", "--map-root-user", "--mount", "sh", "-c", script, folder, *command


def fill(path):
    with path.open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(4096))


@pytest.mark.slow
def test_a_full_disk_is_reported_stops_no_locating_and_loses_no_event(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or subprocess.run(on_a_small_disk(disk, "true")).returncode:
        pytest.skip("needs leave to mount a tmpfs")
    (text, jpeg), (other_text, other_jpeg) = render_cars()[:2]
    showing, command = [render_empty_road()], on_a_small_disk(disk, *COMMAND, "serve")
    with (
        run_http_server(lambda handler: send_mjpeg(handler, lambda _: showing[-1])) as camera,
        run_webhook_receiver() as (url, received),
        run_operator(
            tmp_path, command=command, data=disk / "data", webhook_url=url, webhook_secret="s"
        ) as site,
    ):
        filler = Path(f"/proc/{site.server.process.pid}/root{disk}/filler")
        site.add("pushed")
        site.add("pulled", url=camera)
        site.push("pushed", jpeg).raise_for_status()
        wait_until(lambda: len(received) == 3 and site.status("pulled")["state"] == "live")

        def is_out_of_room():
            fill(filler)  # again, as the service gives back what it can
            return "events wait in memory" in site.server.log.read_text()

        fill(filler)
        showing.append(other_jpeg)
        wait_until(is_out_of_room)
        refused = site.push("pushed", other_jpeg)
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "disk_full")
        assert refused.json()["plates"][0]["text"] == other_text
        assert len(site.post("/locate", content=jpeg).json()["plates"]) == 1
        assert "disk is full" in site.get("/storage").json()["error"]
        assert (site.get_kinds_and_texts("pushed"), site.get_kinds_and_texts("pulled")) == (
            build_expected_events(text),
            [],
        )

        filler.unlink()
        wait_until(lambda: len(received) == 5)
        assert site.get_kinds_and_texts("pulled") == build_expected_events(other_text)[:2]
        assert [json.loads(body)["camera"] for _, body in received[3:]] == ["pulled"] * 2
        assert site.push("pushed", other_jpeg).status_code == 200
        assert site.get("/storage").json()["error"] is None
    assert "Traceback" not in site.server.log.read_text()
