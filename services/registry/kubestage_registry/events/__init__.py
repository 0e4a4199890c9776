"""Changes on their way out: to NATS, to watchers and to mirrors."""
