"""Report to Trialyard from Python."""
