"""What is wrong with an expression's text, each fault shown under its line."""

from kubestage.cel.errors import CompileError

NOWHERE = -1
_MOST_SHOWN = 100
_LONGEST_LINE_SHOWN = 16_384
_WIDE_DOT, _WIDE_CARET = "\uff0e", "\uff3e"


class Faults:
    def __init__(self, text: str) -> None:
        self._text = text
        self._found: list[tuple[int, str]] = []
        self._count = 0

    def add(self, offset: int, message: str) -> None:
        self._count += 1
        if self._count <= _MOST_SHOWN:
            self._found.append((offset, message))

    def fatal(self, offset: int, message: str) -> CompileError:
        self.add(offset, message)
        return self._error()

    def raise_any(self) -> None:
        if self._found:
            raise self._error()

    def _error(self) -> CompileError:
        lines = [self._shown(*each) for each in sorted(self._found, key=lambda each: each[0])]
        if self._count > _MOST_SHOWN:
            lines.append(f"{self._count - _MOST_SHOWN} more errors were truncated")
        return CompileError("compilation failed: " + "\n".join(lines))

    def _shown(self, offset: int, message: str) -> str:
        if offset == NOWHERE:
            return f"ERROR: <input>:-1:0: {message}"
        text, newline = self._text, "\n"
        start = text.rfind(newline, 0, offset) + 1
        head = (
            f"ERROR: <input>:{text.count(newline, 0, offset) + 1}:{offset - start + 1}: {message}"
        )
        line = text[start:].partition(newline)[0].replace("\t", " ")
        if not text or len(line.encode()) > _LONGEST_LINE_SHOWN:
            return head
        dots = "".join("." if char.isascii() else _WIDE_DOT for char in text[start:offset])
        caret = "^" if text[offset : offset + 1].isascii() else _WIDE_CARET
        return f"{head}\n | {line}\n | {dots}{caret}"
