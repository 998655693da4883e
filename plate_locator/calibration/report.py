"""A calibration as one HTML file."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..extras import import_extra
from ..imaging.boxes import compute_sizes, to_corners, to_cxcywh
from .calibrate import Calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def render_report(calibration: Calibration, title: str = "camera") -> str:
    """The lanes, the plates that they were learnt from and the proposals, as one HTML page."""
    plots = {
        "lanes": _plot_lanes, "places": _plot_positions, "sizes": _plot_sizes, "elbow": _plot_elbow,
        "silhouette": _plot_silhouette, "kinds": _plot_segmentation, "proposals": _plot_proposals,
    }  # fmt: skip
    figures = {}
    for name, plot in plots.items():
        figure = import_extra("matplotlib.figure").Figure((6.4, 4.2), layout="constrained")
        plot(figure.subplots(), calibration)
        figure.savefig(png := io.BytesIO(), format="png", dpi=110)
        figures[name] = base64.b64encode(png.getvalue()).decode()
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    outliers = calibration.lanes.boxes[calibration.lanes.outliers].astype(int).tolist()
    template = import_extra("jinja2").Template(source, autoescape=True)
    return str(template.render(title=title, c=calibration, figures=figures, outliers=outliers))


def _get_extent(calibration: Calibration) -> tuple[int, int, int, int]:
    return 0, calibration.profile.frame.width, calibration.profile.frame.height, 0


def _plot_background(axes: Axes, calibration: Calibration) -> None:
    axes.imshow(calibration.scene[..., ::-1], extent=_get_extent(calibration))
    axes.autoscale(False)


def _plot_polygon(axes: Axes, points: np.ndarray, label: str, colour: str) -> None:
    axes.fill(*points.T, facecolor=(colour, 0.25), edgecolor=colour, linewidth=2)
    box = {"facecolor": "white", "edgecolor": colour, "pad": 2}
    axes.annotate(
        label,
        points[points.sum(axis=1).argmin()],
        (5, -13),
        textcoords="offset points",
        bbox=box,
        annotation_clip=False,
    )


def _plot_lanes(axes: Axes, calibration: Calibration) -> None:
    _plot_background(axes, calibration)
    for index, lane in enumerate(calibration.profile.lanes):
        _plot_polygon(axes, to_corners(np.array(lane.region.xyxy)), lane.name, f"C{index}")


def _plot_clusters(axes: Axes, calibration: Calibration, x: np.ndarray, y: np.ndarray) -> None:
    outliers, clusters = calibration.lanes.outliers, calibration.lanes.choice.clusters
    lane_of = clusters.centres[:, 0].argsort().argsort()
    axes.scatter(x[~outliers], y[~outliers], 12, [f"C{lane}" for lane in lane_of[clusters.labels]])
    axes.scatter(x[outliers], y[outliers], 50, "red", marker="x", label="outlier")
    axes.legend()


def _plot_positions(axes: Axes, calibration: Calibration) -> None:
    _plot_background(axes, calibration)
    _plot_clusters(axes, calibration, *to_cxcywh(calibration.lanes.boxes)[:, :2].T)


def _plot_sizes(axes: Axes, calibration: Calibration) -> None:
    boxes = calibration.lanes.boxes
    _plot_clusters(axes, calibration, to_cxcywh(boxes)[:, 1], compute_sizes(boxes))
    axes.set(xlabel="y of the centre, px", ylabel="size (square root of area), px")


def _plot_curve(
    axes: Axes, calibration: Calibration, values: tuple[float, ...], first_k: int, name: str
) -> None:
    axes.plot(range(first_k, first_k + len(values)), values, "o-")
    axes.axvline(calibration.lanes.choice.k, color="grey", linestyle=":", label="chosen")
    axes.set(xlabel="K", ylabel=name)
    axes.legend()


def _plot_elbow(axes: Axes, calibration: Calibration) -> None:
    _plot_curve(axes, calibration, calibration.lanes.choice.sse, 1, "SSE")


def _plot_silhouette(axes: Axes, calibration: Calibration) -> None:
    _plot_curve(axes, calibration, calibration.lanes.choice.silhouettes, 2, "mean silhouette")


def _plot_segmentation(axes: Axes, calibration: Calibration) -> None:
    _plot_background(axes, calibration)
    count = len(calibration.segmentation.centres)
    colours = import_extra("matplotlib.colors").ListedColormap(
        [f"C{kind}" for kind in range(count)]
    )
    kinds = calibration.segmentation.labels + 1
    shown = axes.imshow(
        kinds, colours, alpha=0.6, vmin=0.5, vmax=count + 0.5, extent=_get_extent(calibration)
    )
    axes.figure.colorbar(shown, ticks=range(1, count + 1), label="kind", shrink=0.6)


def _plot_proposals(axes: Axes, calibration: Calibration) -> None:
    _plot_background(axes, calibration)
    for number, proposal in enumerate(calibration.profile.proposals, 1):
        _plot_polygon(axes, np.array(proposal.zone), str(number), "red")
