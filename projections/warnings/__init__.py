"""Warnings about a run's inputs and calls."""
