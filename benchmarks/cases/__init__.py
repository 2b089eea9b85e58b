"""Each case takes the run's `Options` and returns rows of the table."""
