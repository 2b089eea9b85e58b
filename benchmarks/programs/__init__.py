"""What runs inside trials. Ray's environment imports this too, so it needs nothing of Trialyard's."""
