"""The `plate-locator` command."""
