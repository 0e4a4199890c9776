"""The error for a patch that is well formed but does not fit its object."""

from kubestage.api.errors import ApiError


def rejected(why: str) -> ApiError:
    message = f"the server rejected our request due to an error in our request: {why}"
    return ApiError(422, "Invalid", message, {})
