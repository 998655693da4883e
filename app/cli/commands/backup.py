"""`backup`: a consistent copy of the SQLite database, made while the service runs."""

import os
import sqlite3
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from plate_locator import OptionError
from plate_locator.atomic_write import replace_atomically
from plate_locator.paths import path_exists

from ...db.database import FILE_NAME
from ...settings import load_settings
from ..console import say
from ..file_checks import OutputError, check_inputs_not_overwritten, require_database_file


def run(args: Namespace) -> int:
    settings = load_settings()
    if settings.database_url:
        raise OptionError("the record is in PostgreSQL: back it up with pg_dump")
    source, target = settings.data_directory / FILE_NAME, args.out / FILE_NAME
    check_inputs_not_overwritten([source], [target])
    require_database_file(source)
    try:
        if path_exists(target.with_name(f"{FILE_NAME}-wal")):
            raise OutputError(f"a service is using {args.out}: choose another --out")
        if path_exists(target) and not args.overwrite:
            raise OutputError(f"{target} exists already: give --overwrite to replace it")
        _copy_database(source, target)
    except (OSError, sqlite3.Error) as error:
        raise OutputError(f"cannot copy {source} to {target}: {error}") from None
    say(str(target))
    return 0


def _copy_database(source: Path, target: Path) -> None:
    """Copies one snapshot, and replaces `target` atomically."""
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    with (
        replace_atomically(target) as temporary_path,
        closing(sqlite3.connect(source, timeout=30)) as connection,
    ):
        temporary_path.touch(0o600)
        connection.execute("VACUUM INTO ?", [str(temporary_path)])
        # Older SQLite does not, and this may replace a good backup.
        with temporary_path.open("r+b") as file:
            os.fsync(file)
