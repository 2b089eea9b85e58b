"""The tuning rules."""
