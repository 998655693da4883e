"""`export`: the stored vehicles as a dataset that `train` takes."""

from argparse import Namespace
from contextlib import closing

from plate_locator import OptionError
from plate_locator.datasets.coco_writer import write_coco
from plate_locator.datasets.labels import LabelledImage
from plate_locator.paths import path_exists

from ...db.database import Database
from ...domain.training_export import generate_training_examples
from ...metrics import Metrics
from ...settings import load_settings
from ..console import printable, say
from ..file_checks import OutputError, require_database_file, write_atomically


def run(args: Namespace) -> int:
    photos: list[LabelledImage] = []
    with closing(Database(load_settings(), Metrics(0))) as database:
        if database.path:
            require_database_file(database.path)
        try:
            # Its labels may have been edited.
            if path_exists(args.out) and any(args.out.iterdir()):
                raise OutputError(f"{args.out} is not empty: choose another --out")
            for photo, jpeg in generate_training_examples(database, args.out, args.most):
                if not photos:
                    args.out.mkdir(parents=True, exist_ok=True)
                    args.out.chmod(0o700)
                write_atomically(photo.path, jpeg, overwrite=False)
                photos.append(photo)
            if not photos:
                raise OptionError("the record has no picture of a vehicle that has left")
            write_coco(photos, args.out)
        except OSError as error:
            raise OutputError(f"cannot write {args.out}: {error.strerror}") from None
    corrected = sum(not photo.model_texts for photo in photos)
    say(f"{printable(args.out)}: {len(photos)} pictures, {corrected} with a corrected text")
    return 0
