"""Outbound connections to cameras and sinks: URLs, TLS, authentication and backoff."""
