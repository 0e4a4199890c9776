"""What answers a request once the chain has let it through."""
