"""What refers to each checkpoint, and what may go."""
