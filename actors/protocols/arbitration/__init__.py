"""Arbiters rule on a finished run."""
