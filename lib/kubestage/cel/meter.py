"""The bound on an evaluation's work, in the reference's units: about one for each step."""

from typing import Any

from kubestage.cel.errors import CostExceeded

EXPRESSION_LIMIT = 1_000_000


class Budget:
    """What several expressions may spend between them."""

    def __init__(self, remaining: int = 10_000_000) -> None:
        self.remaining = remaining


class Frame(dict[Any, Any]):
    """One evaluation: its variables, and what it may still spend."""

    __slots__ = ("remaining",)
    remaining: int

    def spend(self, cost: int) -> None:
        self.remaining -= cost
        if self.remaining < 0:
            raise CostExceeded(whole_budget=False)
