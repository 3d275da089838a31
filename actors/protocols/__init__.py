"""Pure planning: events in, pending work out."""
