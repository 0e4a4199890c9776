"""Bytes by key and revision: the backend, and the cache that follows it."""
