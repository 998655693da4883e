"""Pulled cameras: each has a subprocess, on the one replica that holds its lease."""
