"""People's blind labels of a random sample."""
