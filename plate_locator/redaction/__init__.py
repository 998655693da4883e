"""Hiding plates, for images that will be published."""
