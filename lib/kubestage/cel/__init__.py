"""The one CEL environment that custom resources, admission, authentication and authorization use.

An expression goes through `parser`, `macros`, `checker` and `literals`, and `evaluator` turns it
into closures. `estimate` gives the most that it could cost.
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
