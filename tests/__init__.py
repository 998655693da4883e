"""A package, so that it comes before the `tests` that two recorders' clients install."""
