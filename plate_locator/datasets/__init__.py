"""Labelled images: reading their labels, and scoring results against them."""
