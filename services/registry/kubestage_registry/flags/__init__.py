"""The registry's flags, a module for each topic."""
