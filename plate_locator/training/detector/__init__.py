"""Trains the heatmap network and the verifier."""
