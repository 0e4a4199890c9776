"""The one CEL environment that custom resources, admission, authentication and authorization use.

cel-expr-python parses an expression, expands its macros and checks its types. The checked tree is
then run here, because that library's own runtime stops at 10,000 iterations, counts no cost,
cannot wait for an authorizer, and knows nothing of list types.
"""

from kubestage.cel.environment import Environment, Program
from kubestage.cel.errors import CompileError, CostExceeded, EvalError, OwnLimit
from kubestage.cel.meter import Budget
from kubestage.cel.schemas import (
    BOOL,
    DYN,
    INT,
    NULL,
    STRING,
    has_type,
    min_serialized_size,
    optional,
    resource,
)
from kubestage.cel.values import to_json

__all__ = [
    "BOOL",
    "DYN",
    "INT",
    "NULL",
    "STRING",
    "Budget",
    "CompileError",
    "CostExceeded",
    "Environment",
    "EvalError",
    "OwnLimit",
    "Program",
    "has_type",
    "min_serialized_size",
    "optional",
    "resource",
    "to_json",
]
