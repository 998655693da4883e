"""Results as Markdown, ready for the docs."""

from collections.abc import Iterable, Sequence

from plate_locator.datasets.evaluation import DetectionMetrics

ACCURACY_HEADINGS = ["AP50", "AP75", "recall", "precision", "alarms"]


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [headings, ["---"] * len(headings), *rows]:
        print(
            "| " + " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in row) + " |",
            flush=True,
        )
    print()


def format_accuracy_cells(metrics: DetectionMetrics) -> list[object]:
    return [metrics.ap50, metrics.ap75, metrics.recall, metrics.precision, metrics.alarms]
