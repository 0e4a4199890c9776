"""Benchmarks beside the reference."""
