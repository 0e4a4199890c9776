"""Errors that reach the client as `Status` objects. They cross RPC calls unchanged."""

from collections.abc import Callable, Iterable
from itertools import islice

from kubestage.api.fielderrors import FieldError, causes
from kubestage.api.objects import GroupResource, Object

MAX_CAUSES = 1000
"""A body can hold a million faults, each of which takes many times its own size to describe."""


class ApiError(Exception):
    """Test `code` or `reason` to tell errors apart; the functions below make the usual ones."""

    def __init__(self, code: int, reason: str, message: str, details: Object | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.message = message
        self.details = details

    @classmethod
    def from_status(cls, status: Object) -> "ApiError":
        # JSON has no field for this kind, so there it is known by the whole of its Status.
        if cls is ApiError and status == (unserved := no_such_path()).status():
            return unserved
        return cls(
            status.get("code", 500),
            status.get("reason", ""),
            status.get("message", ""),
            status.get("details"),
        )

    def status(self) -> Object:
        status: Object = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
        if self.message:
            status["message"] = self.message
        if self.reason:
            status["reason"] = self.reason
        if self.details is not None:
            status["details"] = self.details
        status["code"] = self.code
        return status

    @property
    def retry_after(self) -> int:
        """Seconds for the Retry-After header, or 0 for none."""
        return int((self.details or {}).get("retryAfterSeconds", 0))


class NoSuchPath(ApiError):
    """Nothing is served at a path, as opposed to an object's being missing there.

    Clients see the reason NotFound for both, so the difference travels beside the Status.
    """


def details_of(group: str, kind: str, name: str) -> Object:
    pairs = (("name", name), ("group", group), ("kind", kind))
    return {key: value for key, value in pairs if value}


def bad_request(message: str) -> ApiError:
    return ApiError(400, "BadRequest", message)


def unauthorized(message: str = "Unauthorized") -> ApiError:
    return ApiError(401, "Unauthorized", message)


def forbidden(resource: GroupResource, name: str, why: str) -> ApiError:
    subject = f'{resource} "{name}"' if name else str(resource)
    message = f"{subject} is forbidden: {why}" if subject else f"forbidden: {why}"
    return ApiError(403, "Forbidden", message, details_of(*resource, name))


def namespace_terminating(forbid: Callable[[str], ApiError], name: str) -> ApiError:
    """With the cause by which controllers know to stop trying."""
    error = forbid(
        f"unable to create new content in namespace {name} because it is being terminated"
    )
    cause = {
        "reason": "NamespaceTerminating",
        "message": f"namespace {name} is being terminated",
        "field": "metadata.namespace",
    }
    error.details = (error.details or {}) | {"causes": [cause]}
    return error


def not_found(resource: GroupResource, name: str) -> ApiError:
    return ApiError(404, "NotFound", f'{resource} "{name}" not found', details_of(*resource, name))


def no_such_path() -> ApiError:
    return NoSuchPath(404, "NotFound", "the server could not find the requested resource", {})


def method_not_allowed(
    message: str = "the server does not allow this method on the requested resource",
) -> ApiError:
    return ApiError(405, "MethodNotAllowed", message, {})


def not_acceptable(message: str) -> ApiError:
    return ApiError(406, "NotAcceptable", message)


def already_exists(resource: GroupResource, name: str) -> ApiError:
    message = f'{resource} "{name}" already exists'
    return ApiError(409, "AlreadyExists", message, details_of(*resource, name))


def conflict(resource: GroupResource, name: str, why: str) -> ApiError:
    message = f'Operation cannot be fulfilled on {resource} "{name}": {why}'
    return ApiError(409, "Conflict", message, details_of(*resource, name))


def expired(message: str) -> ApiError:
    return ApiError(410, "Expired", message)


def too_large(message: str) -> ApiError:
    return ApiError(413, "RequestEntityTooLarge", f"Request entity too large: {message}")


def unsupported_media_type(message: str) -> ApiError:
    return ApiError(415, "UnsupportedMediaType", message)


def invalid(group: str, kind: str, name: str, errors: Iterable[FieldError]) -> ApiError:
    first = list(islice(errors, MAX_CAUSES + 1))
    shown = list(causes(first[:MAX_CAUSES]))
    lines = list(dict.fromkeys(f"{cause['field']}: {cause['message']}" for cause in shown))
    if len(first) > MAX_CAUSES:
        lines.append(f"and more: only the first {MAX_CAUSES} errors are shown")
    listed = lines[0] if len(lines) == 1 else f"[{', '.join(lines)}]"
    details = details_of(group, kind, name) | {"causes": shown}
    message = f'{GroupResource(group, kind)} "{name}" is invalid: {listed}'
    return ApiError(422, "Invalid", message, details)


def too_many_requests(message: str, retry_after: int = 1) -> ApiError:
    return ApiError(429, "TooManyRequests", message, {"retryAfterSeconds": retry_after})


def internal(message: str) -> ApiError:
    details = {"causes": [{"message": message}]}
    return ApiError(500, "InternalError", f"Internal error occurred: {message}", details)


def unavailable(message: str, retry_after: int = 1) -> ApiError:
    """Clients retry this by themselves, so pass `retry_after=0` if a write may have happened."""
    details = {"retryAfterSeconds": retry_after} if retry_after else None
    return ApiError(503, "ServiceUnavailable", message, details)


def timeout(message: str) -> ApiError:
    return ApiError(504, "Timeout", f"Timeout: {message}", {})
