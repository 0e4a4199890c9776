"""Bounds the bytes that the gateway holds for clients which are slow to read or to send."""
