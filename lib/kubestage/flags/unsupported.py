"""kube-apiserver's flags that do nothing here."""

IGNORED: dict[str, str] = {}
"""Accepted with this notice, since what they tune does not exist here."""

REFUSED: dict[str, str] = {}
"""Refused, with the reason."""

SWITCHES: frozenset[str] = frozenset()
"""Those of the above that may be given with no value."""
