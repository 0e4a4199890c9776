"""The query parameters of log, exec, attach and portforward."""

from collections.abc import Mapping

from kubestage.api.booleans import switches_on
from kubestage.api.errors import bad_request, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.quoting import quoted
from kubestage.api.selectors import is_int64
from kubestage.codec.scalars import as_time
from kubestage_registry.rules import Errors

Query = Mapping[str, list[str]]

_LOG_SWITCHES = ("follow", "previous", "timestamps", "insecureSkipTLSVerifyBackend")
_LOG_FLOORS = {"tailLines": 0, "limitBytes": 1, "sinceSeconds": 1}


def _switches(query: Query, *keys: str) -> Object:
    return {key: True for key in keys if switches_on(query.get(key, ["0"])[0])}


def _container(query: Query) -> Object:
    return {"container": name} if (name := query.get("container", [""])[0]) else {}


def _integer(key: str, text: str) -> int:
    if len(text) > 100 or not is_int64(text):
        raise bad_request(f"{key} must be a whole number, not {quoted(text)}")
    return int(text)


def _time(text: str) -> str:
    try:
        return as_time(text) or "0001-01-01T00:00:00Z"
    except ValueError:
        why = f"sinceTime must be a time such as 2006-01-02T15:04:05Z, not {quoted(text)}"
        raise bad_request(why) from None


def _log_errors(asked: Object) -> Errors:
    for key, floor in _LOG_FLOORS.items():
        if key == "sinceSeconds" and {key, "sinceTime"} <= asked.keys():
            yield FieldError.forbidden(
                "[]", "at most one of `sinceTime` or `sinceSeconds` may be specified"
            )
        elif asked.get(key, floor) < floor:
            yield FieldError.invalid(key, asked[key], f"must be {floor} or more")


def log_options(pod: str, query: Query) -> Object:
    asked = _container(query) | _switches(query, *_LOG_SWITCHES)
    asked |= {key: _integer(key, query[key][0]) for key in _LOG_FLOORS if key in query}
    if since := query.get("sinceTime", [""])[0]:
        asked["sinceTime"] = _time(since)
    if errors := list(_log_errors(asked)):
        raise invalid("", "PodLogOptions", pod, errors)
    return asked


def stream_options(subresource: str, query: Query) -> tuple[str, Object]:
    """The kind and the fields of the options, as admission sees them."""
    if subresource == "portforward":
        listed = (port for value in query.get("ports", ()) for port in value.split(","))
        ports = [_integer("ports", port) for port in listed]
        if not all(-(2**31) <= port < 2**31 for port in ports):
            raise bad_request("ports must fit in 32 bits")
        return "PodPortForwardOptions", {"ports": ports} if ports else {}
    asked = _switches(query, "stdin", "stdout", "stderr", "tty") | _container(query)
    if subresource == "attach":
        return "PodAttachOptions", asked
    return "PodExecOptions", asked | {"command": query.get("command")}
