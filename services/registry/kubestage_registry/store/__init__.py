"""The generic store: create, update, delete and list, for any strategy."""
