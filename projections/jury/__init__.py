"""A jury's verdicts, and how far its jurors agree for the same reasons."""
