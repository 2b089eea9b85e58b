"""What to try, and for how long: the search algorithms and the tuning rules."""
