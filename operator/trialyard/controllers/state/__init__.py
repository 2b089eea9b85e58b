"""What the operator holds in memory. All that matters is rebuilt from the API server at start."""
