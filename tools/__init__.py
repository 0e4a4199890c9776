"""Generators and installers for development."""
