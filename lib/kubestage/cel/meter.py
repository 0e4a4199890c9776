"""The bound on an evaluation's work, in the reference's units: about one for each step."""

from typing import Any

from kubestage.cel.errors import CostExceeded, OwnLimit

EXPRESSION_LIMIT = 1_000_000


class Budget:
    """What several expressions may spend between them."""

    def __init__(self, remaining: int = 10_000_000) -> None:
        self.remaining = remaining
        self.spare = remaining
        """For work that the reference does not charge for."""


class Frame(dict[Any, Any]):
    """One evaluation: its variables, and what it may still spend."""

    __slots__ = ("remaining", "spare")
    remaining: int
    spare: int

    def spend(self, cost: int) -> None:
        self.remaining -= cost
        if self.remaining < 0:
            raise CostExceeded(whole_budget=False)

    def refund(self, cost: int) -> None:
        """For steps that were paid for in advance, and that may not have run."""
        self.remaining += cost
        self.spend_spare(cost)

    def spend_spare(self, cost: int) -> None:
        """For work that the reference does not charge for, but that must have a bound."""
        self.spare -= cost
        if self.spare < 0:
            raise OwnLimit
