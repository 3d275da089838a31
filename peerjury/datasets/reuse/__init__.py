"""Answers that a tournament is given, from tables and earlier runs."""
