"""The standings, and what can be said of them."""
