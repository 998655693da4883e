"""Keeps one supervisor running for each camera whose lease this replica holds."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..db.errors import StorageError
from ..domain.cameras import Camera, ProfileLookup
from ..domain.site import Site
from ..metrics import Metrics
from ..periodic_tasks import run_periodically
from ..settings import Settings
from . import leases
from .orphaned_journals import OrphanedJournals
from .stream_process import StreamConfig
from .supervisor import StreamSupervisor

_SYNC_INTERVAL_SECONDS = 1.0


class StreamManager:
    """During a database outage, it keeps pulling the cameras that it has."""

    def __init__(
        self, site: Site, get_profile: ProfileLookup, settings: Settings, metrics: Metrics
    ) -> None:
        self._site, self._get_profile = site, get_profile
        self._settings, self._metrics = settings, metrics
        self._holder = secrets.token_hex(8)
        self._cameras: dict[str, tuple[object, Camera]] = {}
        self._supervisors: dict[str, StreamSupervisor] = {}
        self._options = settings.build_locator_options()
        self._orphaned_journals = OrphanedJournals(site, settings.data_directory / "unstored")

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        """Pull until the block ends, then release the leases for an immediate takeover."""
        try:
            with (
                run_periodically(
                    self._orphaned_journals.replay_all, _SYNC_INTERVAL_SECONDS, "replaying journals"
                ),
                run_periodically(self._sync_leases, _SYNC_INTERVAL_SECONDS, "syncing leases"),
            ):
                yield
        finally:
            was_pulling = bool(self._supervisors)
            self._sync_supervisors({})
            with suppress(StorageError):
                self._orphaned_journals.replay_all(is_immediate=True)
            self._orphaned_journals.close()
            if was_pulling:
                with (
                    suppress(StorageError),
                    self._site.database.write_transaction(durable=False) as db,
                ):
                    leases.release_leases(db, self._holder, self._site.get_timestamp())

    def _sync_leases(self) -> None:
        for supervisor in self._supervisors.values():
            supervisor.kill_if_hung()
        database, now = self._site.database, self._site.get_timestamp()
        if not database.exists:
            return
        with database.read_transaction() as db:
            needs_update = leases.needs_update(db, self._holder, now)
        if needs_update:
            frame_times = {
                name: each.frame_time for name, each in self._supervisors.items() if each.frame_time
            }
            with suppress(StorageError), database.write_transaction(durable=False) as db:
                leases.renew_leases(db, self._holder, now, frame_times)
                leases.claim_leases(db, self._holder, now)
        with database.read_transaction() as db:
            leased = leases.get_leased_cameras(db, self._holder)
        self._cameras = {
            name: self._parse_camera(name, settings) for name, settings in leased.items()
        }
        self._sync_supervisors(
            {name: self._build_config(camera) for name, (_, camera) in self._cameras.items()}
        )

    def _parse_camera(self, name: str, settings: object) -> tuple[object, Camera]:
        cached = self._cameras.get(name)
        if cached and cached[0] == settings:
            return cached
        return settings, Camera.model_validate(settings)

    def _build_config(self, camera: Camera) -> StreamConfig:
        assert camera.url
        options, profile = camera.build_options(self._options), self._get_profile(camera)
        settings = self._settings
        return StreamConfig(
            camera.id, camera.url, options, profile, settings.models, settings.log_level
        )

    def _sync_supervisors(self, configs: dict[str, StreamConfig]) -> None:
        """Stop and start supervisors until there is exactly one for each of `configs`."""
        outdated = [
            name
            for name, supervisor in self._supervisors.items()
            if supervisor.config != configs.get(name)
        ]
        for name in outdated:
            self._supervisors[name].stop()
        for name in outdated:
            self._supervisors.pop(name).join()
        for name in configs.keys() - self._supervisors.keys():
            self._supervisors[name] = StreamSupervisor(
                configs[name], self._site, self._orphaned_journals, self._settings, self._metrics
            )
