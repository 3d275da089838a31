"""Clients for model and search services, and the simulated ones."""
