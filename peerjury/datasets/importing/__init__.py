"""Turning files made elsewhere into events."""
