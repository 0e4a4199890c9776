"""The bound on an evaluation's work, in the reference's units: about one for each step."""

from typing import Any

from kubestage import offloop
from kubestage.cel.errors import CostExceeded, OwnLimit

EXPRESSION_LIMIT = 1_000_000
_BETWEEN_CHARGES = 1000


class Budget:
    """What several expressions may spend between them."""

    def __init__(self, remaining: int = 10_000_000) -> None:
        self.remaining = remaining
        self.spare = remaining
        """For work that the reference does not charge for."""


class Frame(dict[Any, Any]):
    """One evaluation: its variables, and what it may still spend."""

    __slots__ = ("mark", "remaining", "spare")
    remaining: int
    spare: int
    mark: int
    """When less than this remains, `offloop` is told of the work, and may pause or stop it."""

    def begin(self, remaining: int, spare: int) -> None:
        self.remaining, self.spare, self.mark = (
            remaining,
            spare,
            max(0, remaining - _BETWEEN_CHARGES),
        )

    def spend(self, cost: int) -> None:
        self.remaining -= cost
        if self.remaining < self.mark:
            if self.remaining < 0:
                raise CostExceeded(whole_budget=False)
            offloop.charge(self.mark - self.remaining + _BETWEEN_CHARGES)
            self.mark = max(0, self.remaining - _BETWEEN_CHARGES)

    def refund(self, cost: int) -> None:
        """For steps that were paid for in advance, and that may not have run."""
        self.remaining += cost
        self.spend_spare(cost)

    def spend_spare(self, cost: int) -> None:
        """For work that the reference does not charge for, but that must have a bound."""
        self.spare -= cost
        if self.spare < 0:
            raise OwnLimit
        offloop.charge(cost)
