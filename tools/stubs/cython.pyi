"""What `kubestage.codec.walks` uses of Cython, whose own package tells mypy nothing."""

import builtins
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, TypeVar, overload

_T = TypeVar("_T")

bint: TypeAlias = bool
int: TypeAlias = builtins.int
uchar: TypeAlias = builtins.int
longlong: TypeAlias = builtins.int
ulonglong: TypeAlias = builtins.int
Py_ssize_t: TypeAlias = builtins.int
void: TypeAlias = None
nogil: AbstractContextManager[None]

def cclass(definition: _T) -> _T: ...
def cfunc(definition: _T) -> _T: ...
def final(definition: _T) -> _T: ...
def cast(kind: type[_T], value: object) -> _T: ...
@overload
def declare(kind: type[_T], value: _T = ..., visibility: str = ...) -> _T: ...
@overload
def declare(kind: str, visibility: str = ...) -> Any: ...
