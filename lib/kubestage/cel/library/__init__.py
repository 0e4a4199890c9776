"""Every function that an expression can call. Importing a module registers its functions."""

from kubestage.cel.library import (  # noqa: F401
    access,
    authorizer,
    conversions,
    formats,
    formatting,
    lists,
    network,
    operators,
    ordered,
    strings,
    times,
)
from kubestage.cel.library.overloads import OVERLOADS, Overload, caller, size_of

__all__ = ["OVERLOADS", "Overload", "caller", "size_of"]
