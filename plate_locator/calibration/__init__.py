"""Learns a fixed camera's profile from its own unlabelled frames. Needs the extra `calibrate`."""

from .calibrate import Calibration, calibrate
from .report import render_report

__all__ = ["Calibration", "calibrate", "render_report"]
