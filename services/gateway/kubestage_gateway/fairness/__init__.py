"""API Priority and Fairness: who gets the gateway's seats when there are too few."""
