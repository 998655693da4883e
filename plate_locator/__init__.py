"""Finds and reads licence plates in images.

>>> from plate_locator import Locator
>>> result = Locator().locate("test_images/two-cars.jpg")
>>> len(result.plates)
2
"""

from .detection.trace import Trace
from .errors import (
    CalibrationError,
    DatasetError,
    ImageError,
    ImageTooLargeError,
    MissingExtraError,
    OptionError,
    PlateLocatorError,
    ProfileError,
    VideoError,
)
from .imaging.decoding import Picture
from .imaging.encoding import encode
from .imaging.plate_crops import crops
from .locator import Locator
from .models.model_set import Models
from .options import Options
from .profile import Profile
from .redaction.images import RedactedFile
from .redaction.mask_settings import cover
from .redaction.video.pipeline import RedactedVideo
from .redactor import Redactor
from .results import Alternative, Box, Plate, Reading, Result
from .visualization.drawing import draw

__version__ = "0.2.0"
__all__ = [
    "Alternative",
    "Box",
    "CalibrationError",
    "DatasetError",
    "ImageError",
    "ImageTooLargeError",
    "Locator",
    "MissingExtraError",
    "Models",
    "OptionError",
    "Options",
    "Picture",
    "Plate",
    "PlateLocatorError",
    "Profile",
    "ProfileError",
    "Reading",
    "RedactedFile",
    "RedactedVideo",
    "Redactor",
    "Result",
    "Trace",
    "VideoError",
    "cover",
    "crops",
    "draw",
    "encode",
]
