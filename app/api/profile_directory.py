"""The directory of camera profiles, reloaded when it changes."""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path

from plate_locator import Profile, ProfileError
from plate_locator.guard import ProfileGuard

from ..domain.cameras import Camera
from ..logs import log
from ..metrics import Metrics
from ..pipeline.drift_monitor import create_drift_monitor

_POLL_INTERVAL_SECONDS = 2.0


class ProfileDirectory:
    """`gate.json` serves camera `gate`. While a file is broken, its last good content stays."""

    def __init__(self, directory: Path | None, metrics: Metrics) -> None:
        self._directory, self._metrics = directory, metrics
        self._file_monitors: dict[str, ProfileGuard] = {}
        self._own_monitors: dict[str, ProfileGuard] = {}
        self._file_versions: dict[str, tuple[int, int, int]] = {}
        self._broken_names: set[str] = set()
        self._is_unreadable = False
        metrics.broken_profiles.set_function(lambda: len(self._broken_names) + self._is_unreadable)

    def get_file_monitor(self, camera: str) -> ProfileGuard | None:
        return self._file_monitors.get(camera)

    def get_own_monitor(self, camera: Camera) -> ProfileGuard | None:
        """For the profile in a registered camera's settings, which overrides any file."""
        monitor = self._own_monitors.pop(camera.id, None)
        if camera.profile is None:
            return None
        if monitor is None or monitor.profile != camera.profile:
            monitor = create_drift_monitor(camera.profile, camera.id, self._metrics)
        self._own_monitors[camera.id] = monitor
        return monitor

    def get_profile(self, camera: Camera) -> Profile | None:
        """A registered camera's own profile, or else its file's."""
        monitor = self.get_file_monitor(camera.id)
        return camera.profile or (monitor.profile if monitor else None)

    async def poll_for_changes(self) -> None:
        while self._directory:
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            await asyncio.to_thread(self.reload)

    def reload(self) -> None:
        if not self._directory:
            return
        try:
            versions = self._scan_versions(self._directory)
        except OSError as error:
            if not self._is_unreadable:
                log(logging.ERROR, "cannot read the profiles directory", reason=error.strerror)
            self._is_unreadable = True
            return
        self._is_unreadable = False
        for name in self._file_versions.keys() - versions.keys():
            self._broken_names.discard(name)
            if self._file_monitors.pop(camera := Path(name).stem, None):
                self._metrics.profile_bypassed.remove(camera)
                log(logging.INFO, "profile removed", camera=camera)
        for name, version in versions.items():
            if self._file_versions.get(name) != version:
                self._load_profile(self._directory / name)
        self._file_versions = versions

    @staticmethod
    def _scan_versions(directory: Path) -> dict[str, tuple[int, int, int]]:
        versions = {}
        with os.scandir(directory) as entries:
            for entry in entries:
                if entry.name.lower().endswith(".json") and not entry.name.startswith("."):
                    with suppress(FileNotFoundError):  # just deleted, or a dangling link
                        status = entry.stat()
                        versions[entry.name] = status.st_ctime_ns, status.st_size, status.st_ino
        return versions

    def _load_profile(self, path: Path) -> None:
        try:
            profile = Profile.load(path)
        except ProfileError as error:
            self._broken_names.add(path.name)
            has_last_good = path.stem in self._file_monitors
            log(
                logging.ERROR,
                "broken profile",
                camera=path.stem,
                reason=str(error),
                last_good_kept=has_last_good,
            )
            return
        self._broken_names.discard(path.name)
        self._file_monitors[path.stem] = create_drift_monitor(profile, path.stem, self._metrics)
        log(logging.INFO, "profile loaded", camera=path.stem)
