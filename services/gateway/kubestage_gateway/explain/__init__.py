"""Requests that ask to be explained, or to be traced whatever the sampling rate."""

from kubestage_gateway.explain.links import dry_when_explained, explanation, forced_trace

__all__ = ["dry_when_explained", "explanation", "forced_trace"]
