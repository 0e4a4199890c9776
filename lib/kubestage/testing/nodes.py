"""A test's hold on its simulated nodes."""

from collections.abc import Callable, Mapping

from kubestage.simulation.pods import FAIL, NEVER_READY, Rule


class Nodes:
    """A rule is for the pods that are there and those to come. What is left out matches any."""

    def __init__(self, names: list[str], add_rule: Callable[[Rule], None]) -> None:
        self.names = names
        self._add_rule = add_rule

    def fail(self, name: str = "", *, namespace: str = "", labels: Mapping[str, str] = {}) -> None:
        """Their containers exit with 1, and restart as their policy says."""
        self._add_rule(Rule(FAIL, name, namespace, dict(labels)))

    def never_ready(
        self, name: str = "", *, namespace: str = "", labels: Mapping[str, str] = {}
    ) -> None:
        """They run, and neither become ready nor finish."""
        self._add_rule(Rule(NEVER_READY, name, namespace, dict(labels)))

    def heal(self, name: str = "", *, namespace: str = "", labels: Mapping[str, str] = {}) -> None:
        """Those that have not ended do well again."""
        self._add_rule(Rule("", name, namespace, dict(labels)))
