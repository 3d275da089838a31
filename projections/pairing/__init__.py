"""Two contestants, of one run or of two, set against each other question by question."""
