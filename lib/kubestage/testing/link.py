"""Calls, either way, between a test's process and its server's. No clock is read."""

import itertools
import pickle
import threading
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any


class Link:
    """Each call gets a thread, since one that is being answered may lead to more."""

    def __init__(self, connection: Connection, target: object) -> None:
        """The other end may call the methods of `target`."""
        self._connection, self._target = connection, target
        self._ids = itertools.count()
        self._awaited: dict[int, Future[Any]] = {}
        self._sending = threading.Lock()
        self._has_ended = False

    def call(self, method: str, *arguments: object) -> Any:
        number, answer = next(self._ids), Future[Any]()
        self._awaited[number] = answer
        if self._has_ended or not self._send("call", number, (method, arguments)):
            raise _ended()
        return answer.result()

    def listen(self) -> None:
        """Until the other process has ended."""
        with suppress(EOFError, OSError):
            while True:
                kind, number, content = pickle.loads(self._connection.recv_bytes())
                if kind == "call":
                    threading.Thread(
                        target=self._answer, args=(number, *content), daemon=True
                    ).start()
                elif kind == "result":
                    self._awaited.pop(number).set_result(content)
                else:
                    self._awaited.pop(number).set_exception(_rebuilt(*content))
        self._has_ended = True
        while self._awaited:
            self._awaited.popitem()[1].set_exception(_ended())

    def _answer(self, number: int, method: str, arguments: tuple[object, ...]) -> None:
        try:
            self._send("result", number, getattr(self._target, method)(*arguments))
        except Exception as error:
            try:
                self._send("error", number, (type(error), error.args, vars(error)))
            except Exception:
                self._send("error", number, (RuntimeError, (repr(error),), {}))

    def _send(self, *message: object) -> bool:
        data = pickle.dumps(message)
        with self._sending, suppress(OSError):
            self._connection.send_bytes(data)
            return True
        return False


def _ended() -> RuntimeError:
    return RuntimeError("the test server's process has ended")


def _rebuilt(kind: type[Exception], args: tuple[object, ...], state: dict[str, Any]) -> Exception:
    """pickle would call the class with `args`, which few of ours take."""
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(state)
    return error
