"""Simulated models and search services, behind real HTTP on loopback."""
