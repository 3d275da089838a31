"""What the other commands print, in the same parts as a report."""
