"""Finds where kubestage and the reference treat an object differently.

Each seed (a valid manifest in `seeds/`) is changed one field at a time, and sent to both servers.
`python -m tests.conformance --help` lists the options; `docs/conformance.md` describes the method.
"""
