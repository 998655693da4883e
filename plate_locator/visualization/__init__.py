"""Makes a `Trace` visible: for the web page, and as one figure."""
