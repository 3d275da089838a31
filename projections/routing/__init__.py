"""Which model for which task, and whether that has changed."""
