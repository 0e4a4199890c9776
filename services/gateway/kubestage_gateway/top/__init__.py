"""`/debug/top`: how busy each stage is, and what limits the cluster."""
