"""How an expression fails."""


class CompileError(Exception):
    def __init__(self, message: str, *, wrong_type: bool = False) -> None:
        super().__init__(message)
        self.wrong_type = wrong_type
        """The expression is sound, but does not give what its place needs."""


class EvalError(Exception):
    """An expression has no value for this input."""


class ValueFault(EvalError):
    """An error that is a value in CEL's sense: `false && error` is false."""

    source: object = None
    """The call that failed, if all its arguments had been evaluated."""


class CostExceeded(EvalError):
    def __init__(self, *, whole_budget: bool) -> None:
        super().__init__(
            "validation failed due to running out of cost budget, no further validation rules "
            "will be run"
            if whole_budget
            else "operation cancelled: actual cost limit exceeded"
        )
        self.whole_budget = whole_budget


class OwnLimit(CostExceeded):
    """A limit that kube-apiserver does not have, so no failure policy may excuse it."""

    def __init__(self, message: str = "") -> None:
        super().__init__(whole_budget=False)
        self.args = (message or str(self),)


class Pending(Exception):
    """Evaluation needs an answer from elsewhere, and starts again once `fetch` has cached it."""

    async def fetch(self) -> None:
        raise NotImplementedError


def no_overload() -> ValueFault:
    return ValueFault("no such overload")
