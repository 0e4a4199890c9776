"""Gives each request that is not long-running a deadline, which every stage then keeps."""

from kubestage.api.duration import parse_duration
from kubestage.api.errors import ApiError, bad_request, timeout
from kubestage.flags import FlagError, Settings
from kubestage.rpc import set_deadline
from kubestage.rpc.deadlines import Timeouts
from kubestage_gateway.flags import requests
from kubestage_gateway.request import Handler, Request


def deadline_passed() -> ApiError:
    return timeout("request did not complete within the allotted timeout")


def _asked_for(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError:
        why = f'time: invalid duration "{text}"'
        raise bad_request(f"invalid timeout specified in the request URL - {why}") from None


def deadline(settings: Settings, inner: Handler) -> Handler:
    if (longest := settings[requests.REQUEST_TIMEOUT]) <= 0:
        raise FlagError("--request-timeout must be more than 0")
    timeouts = Timeouts()

    async def handle(request: Request) -> None:
        if request.info.long_running:
            return await inner(request)
        seconds = longest
        if (text := request.info.params.get("timeout")) and (asked := _asked_for(text)) > 0:
            seconds = min(asked, longest)
        set_deadline(seconds)
        try:
            with timeouts.after(seconds):
                return await inner(request)
        except TimeoutError:
            raise deadline_passed() from None

    return handle
