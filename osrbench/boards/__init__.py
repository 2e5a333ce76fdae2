"""Published tasks, and the checks and comparisons of their records."""
