"""The characters of plates, and how two texts are compared."""

import string
import unicodedata

DIGITS = string.digits
LETTERS = string.ascii_uppercase
PROVINCES = "京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼"
"""The first character of a Chinese plate."""
ALPHABET = DIGITS + LETTERS + PROVINCES + "学警挂港澳领使"
"""A new recognizer's characters. A trained recognizer's own alphabet is in its manifest."""
MAX_LENGTH = 12
CONFUSABLES = {"O": "0", "I": "1"}
"""Letters that many plates' typefaces draw exactly like a digit."""
ROTATABLE = frozenset("0125689HIMNOSWXZ")
"""The characters that still look like a character when upside down."""
_FOLDED = str.maketrans(CONFUSABLES)


def normalise(text: str) -> str:
    """A text as the recognizer gives it: capitals, with no separators or accents.

    >>> normalise("tü-ab 12")
    'TUAB12'
    """
    kept = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text)))
    return unicodedata.normalize("NFC", kept).upper()  # or a Korean syllable would stay in parts


def fold(text: str) -> str:
    """Replaces O with 0 and I with 1."""
    return text.translate(_FOLDED)
