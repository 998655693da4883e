"""A site's cameras, events, visits and lists, with their retention and erasure."""
