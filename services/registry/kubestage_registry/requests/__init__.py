"""From a client's request to the store, and from its result to the reply."""
