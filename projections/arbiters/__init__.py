"""What is disputed, and how arbiters ruled on it."""
