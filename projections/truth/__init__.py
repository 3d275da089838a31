"""The panel's opinion checked against reference answers and people."""
