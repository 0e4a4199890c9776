"""The built-in plugins that fit in a file."""
