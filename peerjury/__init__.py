"""Rank language models by having them judge each other."""
