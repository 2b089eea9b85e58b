"""The planner's edge: what it watches, what it asks the API server, and its placeholder pods."""
