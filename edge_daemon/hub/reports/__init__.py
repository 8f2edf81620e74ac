"""How rooms were used, worked out from the history."""
