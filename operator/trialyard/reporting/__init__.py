"""How a trial's results reach the operator: its log, or the SDK's endpoint."""
