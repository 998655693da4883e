"""The application: the command line, the HTTP API, the web UI and the camera pipeline."""
