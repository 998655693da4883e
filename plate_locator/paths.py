"""Tests of a path that tell a missing file from one that may not be examined.

Since Python 3.14, `Path.exists`, `is_file` and `is_dir` return False on any error, so a permission
error would pass for a missing file. These raise `OSError` for all but a path that leads nowhere.
"""

import errno
import stat
from pathlib import Path

_NO_SUCH_PATH = errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP


def path_exists(path: Path) -> bool:
    return _get_mode(path) != 0


def is_regular_file(path: Path) -> bool:
    return stat.S_ISREG(_get_mode(path))


def is_directory(path: Path) -> bool:
    return stat.S_ISDIR(_get_mode(path))


def _get_mode(path: Path) -> int:
    """The mode of the file that `path` resolves to, or 0 if there is none."""
    try:
        return path.stat().st_mode
    except ValueError:  # a null character
        return 0
    except OSError as error:
        if error.errno in _NO_SUCH_PATH:
            return 0
        raise
