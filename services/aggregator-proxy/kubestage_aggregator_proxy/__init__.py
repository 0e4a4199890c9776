"""The aggregator-proxy stage."""
