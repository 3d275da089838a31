"""What the events mean: pure functions of a log and rules."""
