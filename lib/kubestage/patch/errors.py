"""The error for a patch that is well formed but does not fit its object."""

from kubestage.api.errors import ApiError


class FailedTest(ApiError):
    """A JSON patch's `test` operation found another value."""


def rejected(why: str, kind: type[ApiError] = ApiError) -> ApiError:
    message = f"the server rejected our request due to an error in our request: {why}"
    return kind(422, "Invalid", message, {})
