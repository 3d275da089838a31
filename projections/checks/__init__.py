"""Pass or fail for each answer, from built-in checks and from Python ones."""
