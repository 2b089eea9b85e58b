"""Where a trial fits, and why it does not."""
