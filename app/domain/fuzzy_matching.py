"""Finds plate keys at an edit distance of 1."""

from sqlalchemy import ColumnElement, false, func

# Among shorter keys, too many different plates are one edit apart.
_MIN_FUZZY_LENGTH = 5


def is_one_edit_apart(first: str, second: str) -> bool:
    """Whether the keys differ by exactly one substitution, insertion or deletion."""
    short, long = sorted((first, second), key=len)
    if short == long or len(short) < _MIN_FUZZY_LENGTH:
        return False
    prefix_length = next((i for i, char in enumerate(short) if char != long[i]), len(short))
    return long[prefix_length + 1 :] == short[prefix_length + (len(short) == len(long)) :]


def match_fuzzy_candidates(column: ColumnElement[str], key: str) -> ColumnElement[bool]:
    """A SQL prefilter for `is_one_edit_apart`: one edit leaves one half of `key` unchanged."""
    if len(key) < _MIN_FUZZY_LENGTH:
        return false()
    half = len(key) // 2
    shares_half = column.startswith(key[:half]) | column.endswith(key[half:])
    return shares_half & func.length(column).between(len(key) - 1, len(key) + 1)
