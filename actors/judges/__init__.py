"""Judges: what turns a question and its answers into scores."""
