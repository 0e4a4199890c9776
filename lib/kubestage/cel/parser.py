"""Reads an expression into a tree.

cel-expr-python's parser stops at a depth of 32, which cannot be changed and which real rules pass.
It is built from the same grammar as kube-apiserver's, though, so it words the syntax errors.
"""

import re
import sys
from collections.abc import Callable

from kubestage import offloop
from kubestage.cel.errors import CompileError
from kubestage.cel.faults import NOWHERE, Faults
from kubestage.cel.tokens import END, Token, tokens_of, value_of
from kubestage.cel.tree import Node

MAX_DEPTH = 250
RESERVED = frozenset(
    {"true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function"}
    | {"if", "import", "let", "loop", "package", "namespace", "return", "var", "void", "while"}
)
_RELATION, _SUM, _PRODUCT = range(3)
_BINDING = {
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "in"), _RELATION),
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
}
_LITERALS = ("text", "whole", "double", "true", "false", "null")
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")

# Each level of an expression takes several frames, to read it and to run it.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 16 * MAX_DEPTH))


class _Unexpected(Exception):
    def __init__(self, token: Token) -> None:
        self.token = token


def parse(text: str, faults: Faults) -> Node:
    """Macros are left as calls. Raises CompileError for a fault that it cannot read past."""
    try:
        return _Parser(tokens_of(text), faults).whole()
    except _Unexpected as stop:
        message = f"Syntax error: mismatched input '{stop.token.text}'"
        raise _in_usual_words(text) or faults.fatal(stop.token.offset, message) from None


def _in_usual_words(text: str) -> CompileError | None:
    from cel_expr_python import cel

    try:
        environment = cel.NewEnv(options=cel.Options(enable_pratt_parser=False))
        offloop.unbroken(environment.compile, text, True)
    except RuntimeError as error:
        if "Syntax error" in str(error):
            said = _STATUS.sub("", str(error)).replace("'\\u003F'", "'?'")
            faults = (each for each in said.split("ERROR: ") if ": Syntax error" in each)
            return CompileError(f"compilation failed: ERROR: {'ERROR: '.join(faults).rstrip()}")
    return None


def _call(name: str, at: Token, *parts: Node, is_member: bool = False) -> Node:
    return Node("call", name, parts, offset=at.offset, is_member=is_member)


def _balanced(operands: list[Node], operators: list[Token]) -> Node:
    """So that a long run of `&&` is not deep."""
    if not operators:
        return operands[0]
    middle = len(operators) // 2
    left = _balanced(operands[: middle + 1], operators[:middle])
    right = _balanced(operands[middle + 1 :], operators[middle + 1 :])
    return _call(f"_{operators[middle].text}_", operators[middle], left, right)


class _Parser:
    def __init__(self, tokens: list[Token], faults: Faults) -> None:
        self._tokens = tokens[::-1]
        self._faults = faults
        self._depth = 0
        self._operands = {"relation": 0, "arithmetic": 0}
        """How many operands of each sort are open, which have a limit of their own."""

    def whole(self) -> Node:
        root = self._expression()
        self._expect(END)
        return root

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[max(0, len(self._tokens) - 1 - ahead)].kind

    def _take(self, kind: str) -> Token | None:
        return self._tokens.pop() if self._tokens[-1].kind == kind else None

    def _expect(self, kind: str) -> Token:
        if not (token := self._take(kind)):
            raise _Unexpected(self._tokens[-1])
        return token

    def _deeper(self, depth: int) -> int:
        if depth >= MAX_DEPTH:
            raise self._faults.fatal(NOWHERE, f"expression recursion limit exceeded: {MAX_DEPTH}")
        return depth + 1

    def _expression(self) -> Node:
        self._depth = self._deeper(self._depth)
        node = self._logic("||")
        if mark := self._take("?"):
            then = self._logic("||")
            self._expect(":")
            node = _call("_?_:_", mark, node, then, self._expression())
        self._depth -= 1
        return node

    def _logic(self, operator: str) -> Node:
        operands: list[Node] = []
        operators: list[Token] = []
        while True:
            operands.append(self._logic("&&") if operator == "||" else self._binary(_RELATION))
            if not (mark := self._take(operator)):
                return _balanced(operands, operators)
            operators.append(mark)

    def _binary(self, loosest: int) -> Node:
        offloop.charge(10)
        before = self._operands
        self._operands = {
            "relation": self._deeper(before["relation"]) if loosest <= _SUM else before["relation"],
            "arithmetic": before["arithmetic"]
            if loosest == _SUM
            else self._deeper(before["arithmetic"]),
        }
        left = self._unary()
        while (binding := _BINDING.get(self._peek(), -1)) >= loosest:
            mark = self._tokens.pop()
            name = "@in" if mark.text == "in" else f"_{mark.text}_"
            left = _call(name, mark, left, self._binary(binding + 1))
        self._operands = before
        return left

    def _has_sign(self) -> bool:
        if self._peek() != "-" or self._peek(1) not in ("whole", "double"):
            return False
        return self._tokens[-2].text[-1] not in "uU"

    def _unary(self) -> Node:
        first, count = self._tokens[-1], 0
        if first.kind == "!" or (first.kind == "-" and not self._has_sign()):
            while self._take(first.kind):
                count += 1
        node = self._primary()
        while self._peek() in (".", "["):
            node = self._suffix(node, self._tokens.pop())
        return _call(f"{first.kind}_", first, node) if count % 2 else node

    def _suffix(self, operand: Node, mark: Token) -> Node:
        is_optional = self._take("?")
        if mark.kind == "[":
            index = self._expression()
            self._expect("]")
            return _call("_[?_]" if is_optional else "_[_]", mark, operand, index)
        name = self._field()
        if is_optional:
            return _call("_?._", mark, operand, Node("constant", name.text, offset=name.offset))
        if name.kind == "name" and (opening := self._take("(")):
            return _call(name.text, opening, operand, *self._arguments(), is_member=True)
        return Node("select", name.text, (operand,), offset=mark.offset)

    def _field(self) -> Token:
        if escaped := self._take("escaped"):
            self._faults.add(escaped.offset, "unsupported syntax: '`'")
        return escaped or self._expect("name")

    def _arguments(self) -> list[Node]:
        found = [] if self._peek() == ")" else [self._expression()]
        while found and self._take(","):
            found.append(self._expression())
        self._expect(")")
        return found

    def _primary(self) -> Node:
        first = self._tokens[-1]
        if self._has_sign() or first.kind in _LITERALS:
            sign = -1 if self._take("-") else 1
            try:
                return Node("constant", value_of(self._tokens.pop(), sign), offset=first.offset)
            except ValueError as error:
                self._faults.add(first.offset, str(error))
                return Node("constant", None)
        if self._take("("):
            inner = self._expression()
            self._expect(")")
            return inner
        if self._take("["):
            return Node(
                "list", *self._entries("]", lambda: [self._expression()]), offset=first.offset
            )
        if self._take("{"):
            return Node("map", *self._entries("}", self._pair), offset=first.offset)
        return self._named(first)

    def _named(self, first: Token) -> Node:
        is_rooted = bool(self._take("."))
        name, ahead = self._expect("name"), 0
        while self._peek(ahead) == "." and self._peek(ahead + 1) == "name":
            ahead += 2
        if self._peek(ahead) == "{":
            kind = name.text + "".join(self._tokens.pop().text for _ in range(ahead))
            opening = self._tokens.pop()
            optional, parts = self._entries("}", self._initializer)
            return Node("struct", (kind, optional), parts, offset=opening.offset)
        if name.text in RESERVED:
            self._faults.add(first.offset, f"reserved identifier: {name.text}")
        if bracket := self._take("("):
            return Node(
                "call",
                name.text,
                tuple(self._arguments()),
                offset=bracket.offset,
                is_rooted=is_rooted,
            )
        return Node("name", name.text, offset=name.offset, is_rooted=is_rooted)

    def _pair(self) -> list[Node]:
        key = self._expression()
        self._expect(":")
        return [key, self._expression()]

    def _initializer(self) -> list[Node]:
        field = Node("constant", self._field().text, offset=self._expect(":").offset)
        return [field, self._expression()]

    def _entries(
        self, closing: str, entry: Callable[[], list[Node]]
    ) -> tuple[frozenset[int], tuple[Node, ...]]:
        """The positions of the optional ones, and the parts of all."""
        marked, parts = [], []
        more = not self._take(",")
        while more and self._peek() != closing:
            marked.append(self._take("?"))
            parts += entry()
            more = bool(self._take(","))
        self._expect(closing)
        return frozenset(at for at, mark in enumerate(marked) if mark), tuple(parts)
