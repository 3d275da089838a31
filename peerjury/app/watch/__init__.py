"""Repeating a plan, and saying when something changed."""
