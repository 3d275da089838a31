"""Grading answers against reference answers."""
