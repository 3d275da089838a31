"""Estimates, their intervals, and the sums that they are made from."""
