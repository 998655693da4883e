"""A demo with rendered cameras, for a site that has no camera yet."""
