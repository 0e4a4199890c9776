"""The flags of aggregator-proxy."""
