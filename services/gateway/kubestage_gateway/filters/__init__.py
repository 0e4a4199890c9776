"""The links of the handler chain. Each takes the handler after it, and returns a handler."""
