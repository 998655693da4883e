"""Accuracy measures and their inputs, which the tests and the benchmarks share."""
