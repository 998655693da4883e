"""Stores each of a journal's checkpoints exactly once."""

from ..domain import camera_status, erasure_log
from ..domain.camera_state import get_journal_position
from ..domain.site import Site
from ..pipeline import checkpoint_storage
from .journal import Journal, Origin


class StateConflictError(Exception):
    """The stored tracker state has advanced from other frames than the journal's."""


def replay_journal(site: Site, journal: Journal) -> None:
    """Raises `StateConflictError`, `NotFoundError` or `StorageError`, and keeps the rest."""
    for number, checkpoint in journal.iterate_checkpoints():
        with site.lock_camera(journal.camera) as transaction:
            stored_name, stored_number = position = get_journal_position(transaction.state)
            if stored_name != journal.name and position != journal.origin.mark:
                raise StateConflictError
            # It may have been committed already, if only the database's response was lost.
            if stored_name != journal.name or stored_number < number:
                camera_status.record_frame(transaction.db, journal.camera, checkpoint.seconds, None)
                erased = journal.find_erased_vehicles(
                    erasure_log.get_erasures_since(transaction.db, checkpoint.seconds)
                )
                checkpoint_storage.store_checkpoint(
                    site, transaction, checkpoint, (journal.name, number), erased
                )
        journal.origin = Origin.from_state(transaction.state)
        journal.remove_checkpoint(number)
