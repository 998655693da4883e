"""`explain`: the steps of one run as a figure."""

from argparse import Namespace

from plate_locator import Picture, encode
from plate_locator.visualization.trace_figure import draw_figure

from ..console import printable, say
from ..file_checks import check_inputs_not_overwritten, write_atomically
from ..locator_options import create_locator


def run(args: Namespace) -> int:
    target = args.out if args.out.suffix else args.out / f"{args.file.stem}-explained.png"
    check_inputs_not_overwritten([args.file], [target])
    image = Picture(args.file)
    figure = draw_figure(image, create_locator(args).explain(image))
    write_atomically(target, encode(figure, target.suffix), args.overwrite)
    say(f"wrote {printable(target)}")
    return 0
