"""Biases: each one as the plain difference, and corrected for what else could explain it."""
