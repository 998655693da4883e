"""Parses video containers, to detect damage that FFmpeg skips silently."""
