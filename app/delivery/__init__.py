"""Delivers events through a transactional outbox, with a dispatcher for each sink."""
