"""What a schema does to custom objects: pruning, defaults and validation."""
