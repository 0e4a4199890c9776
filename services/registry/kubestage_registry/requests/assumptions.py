"""Reads the objects that an explained dry run asks to have taken for stored."""

from kubestage import codec, notes
from kubestage.api.errors import bad_request
from kubestage.api.objects import Object
from kubestage.explain import assumed
from kubestage_registry.requests import decoding
from kubestage_registry.requests.call import Call


async def assumptions(call: Call) -> list[Object]:
    if not (notes.explaining() and "dryRun" in call.query):
        raise bad_request(f"{assumed.PARAMETER} is only for a request that is explained")
    return [await _read(call, text) for text in call.query.all(assumed.PARAMETER)]


async def _read(call: Call, text: str) -> Object:
    value = decoding.parse(text.encode(), codec.JSON).value
    if (
        not isinstance(value, dict)
        or (resource := assumed.KINDS.get(str(value.get("kind")))) is None
    ):
        raise bad_request(f"{assumed.PARAMETER} takes one of {', '.join(assumed.KINDS)}")
    served = await call.api.catalog.find(*resource)
    obj = served.version.conform(decoding.with_type(value, served.gvk, False), None)
    served.strategy.defaults(obj)
    # Plugins count on what they read being valid.
    if errors := list(served.strategy.create.validate(obj)):
        raise bad_request(f"{assumed.PARAMETER}: {errors[0]}")
    return obj
