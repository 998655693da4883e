"""The worker pool, and the one way to start a subprocess."""
