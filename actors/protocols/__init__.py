"""Pure planning: events in, owed work out."""
