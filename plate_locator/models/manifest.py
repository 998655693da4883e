"""`manifest.json`: the numbers that were tuned with a directory's networks."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ..detection.tuning import DetectorTuning
from ..errors import OptionError, describe_problems
from ..reading.tuning import RecognizerTuning

MANIFEST = "manifest.json"
_MAX_BYTES = 1_000_000


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1
    detector: DetectorTuning | None = None
    reader: RecognizerTuning | None = None

    @classmethod
    def load(cls, directory: Path) -> Manifest:
        """The directory's manifest, or an empty one if it has none."""
        path = directory / MANIFEST
        try:
            with path.open(encoding="utf-8-sig") as file:
                return cls.model_validate_json(file.read(_MAX_BYTES))
        except FileNotFoundError:
            return cls()
        except (OSError, UnicodeError) as error:
            raise OptionError(f"cannot read {path} as UTF-8 text: {error}") from None
        except ValidationError as error:
            raise OptionError(
                f"{path} is not a manifest: {describe_problems(error.errors())}"
            ) from None

    def save(self, directory: Path) -> None:
        text = self.model_dump_json(indent=2, exclude_none=True)
        (directory / MANIFEST).write_text(text + "\n", "utf-8")
