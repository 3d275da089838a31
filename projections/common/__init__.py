"""Helpers that several projections share."""
