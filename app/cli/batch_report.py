"""A batch's output: a table of its files, and a summary of those that were not processed."""

import sys
from pathlib import Path
from typing import Any

from .console import printable
from .input_discovery import DiscoveredInputs

_COLUMNS = ("score", "x", "y", "width", "height")


class ResultTable:
    """A row for each plate, or one with a file's outcome."""

    def __init__(self, discovered: DiscoveredInputs, with_texts: bool) -> None:
        self._width = min(60, max(4, *(len(printable(each.path)) for each in discovered.inputs)))
        self.heading = "file".ljust(self._width) + "".join(f"{name:>8}" for name in _COLUMNS)
        self.heading += "  text_score  text" * with_texts

    def format_rows(self, report: dict[str, Any]) -> str:
        """From one file's line of `--json`."""
        if "error" in report:
            rows = [f"  error: {printable(report['error'])}"]
        elif video := report.get("video"):
            rows = [f"  plates covered in {video['covered_frames']} of {video['frames']} frames"]
        elif pages := report.get("pages"):
            count = sum(len(page["plates"]) for page in pages)
            rows = [f"  {count} covered on {len(pages)} pages or frames"]
        else:
            rows = [_format_plate(plate) for plate in report["plates"]] or ["  no plate"]
        rows += [f"  wrote {printable(path)}" for path in report.get("written", ())]
        return "\n".join(printable(report["file"]).ljust(self._width) + row for row in rows)


def _format_plate(plate: dict[str, Any]) -> str:
    cells = f"{plate['score']:8.2f}" + "".join(f"{value:8}" for value in plate["box"].values())
    if "text" in plate:  # last, since Chinese characters are wider than others
        cells += f"{plate['text_score']:12.2f}  {plate['text'] or '-'}"
    return cells


def print_summary(discovered: DiscoveredInputs, done_count: int, failed: list[Path]) -> None:
    """Counts and names, on standard error, whatever was not processed."""
    skipped_count = sum(map(len, discovered.skipped.values()))
    unreached = discovered.inputs[done_count + len(failed) :]
    counts = {"failed": len(failed), "passed over": skipped_count, "not reached": len(unreached)}
    if not any(counts.values()):
        return
    lines = [*discovered.describe_skipped(), *(f"failed on {printable(path)}" for path in failed)]
    if unreached:
        lines.append(f"stopped before {printable(unreached[0].path)}")
    lines.append(
        f"{done_count} done, " + ", ".join(f"{n} {what}" for what, n in counts.items() if n)
    )
    print(*lines, sep="\n", file=sys.stderr)
