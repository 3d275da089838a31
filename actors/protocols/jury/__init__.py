"""Jurors score given outputs against a rubric."""
