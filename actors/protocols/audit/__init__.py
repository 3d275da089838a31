"""Evaluators rate models on weighted factors."""
