"""Nodes that take pods through their life, and run nothing. See docs/simulating.md."""

NOTHING_RUNS = "This node is simulated by kubestage: no container runs on it."
OUTCOME = "kubestage.io/simulated-outcome"
"""A pod's annotation: `fail` or `never-ready`."""
MOST_NODES = 250


def node_name(number: int) -> str:
    return f"simulated-{number}"
