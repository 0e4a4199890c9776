"""Converts custom objects between versions through a definition's webhook."""

import uuid
from collections.abc import Sequence
from typing import Any

from kubestage import codec
from kubestage.api.errors import ApiError
from kubestage.api.metadata import annotation_errors, label_errors
from kubestage.api.objects import GroupVersionKind, Object, dig
from kubestage.telemetry.tracing import calling
from kubestage.webhooks import Endpoint, WebhookClient, WebhookError

REVIEW_VERSIONS = ("v1", "v1beta1")

LARGEST_REPLY = 256 << 20
"""A whole list is converted in one call."""

_TIMEOUT_SECONDS = 30


def has_usable_bundle(crd: Object) -> bool:
    config = dig(crd, "spec", "conversion", "webhook", "clientConfig") or {}
    try:
        return not config.get("caBundle") or bool(Endpoint.from_client_config(config).tls())
    except WebhookError:
        return False


class Webhook:
    def __init__(self, config: Object, client: WebhookClient) -> None:
        self._endpoint = Endpoint.from_client_config(config["clientConfig"])
        self._offered = config["conversionReviewVersions"]
        self._client = client

    async def convert(self, objects: Sequence[Object], api_version: str) -> list[Object]:
        try:
            about = {"objects": len(objects), "to": api_version, **self._endpoint.attributes()}
            with calling("conversion webhook", f"webhook converting {objects[0]['kind']}", about):
                converted = await self._review(objects, api_version)
            return [
                _checked(new, old, api_version) for new, old in zip(converted, objects, strict=True)
            ]
        except (ApiError, WebhookError, ValueError) as error:
            source = GroupVersionKind.of(objects[0]["apiVersion"], objects[0]["kind"])
            raise ApiError(500, "", f"conversion webhook for {source} failed: {error}") from None

    async def _review(self, objects: Sequence[Object], api_version: str) -> list[Any]:
        version = next((name for name in self._offered if name in REVIEW_VERSIONS), None)
        if version is None:
            raise ValueError("it offers no supported version of ConversionReview")
        uid = str(uuid.uuid4())
        review = {"kind": "ConversionReview", "apiVersion": f"apiextensions.k8s.io/{version}"}
        request = {"uid": uid, "desiredAPIVersion": api_version, "objects": objects}
        reply = await self._client.post(
            self._endpoint, review | {"request": request}, _TIMEOUT_SECONDS
        )
        if not isinstance(response := dig(reply, "response"), dict):
            raise ValueError("no response provided")
        if version == "v1" and (response.get("uid") != uid or reply | review != reply):
            raise ValueError("the reply must repeat the request's uid, apiVersion and kind")
        if dig(response, "result", "status") != "Success":
            raise ValueError(dig(response, "result", "message") or "its result is not Success")
        converted = response.get("convertedObjects")
        if not isinstance(converted, list) or len(converted) != len(objects):
            raise ValueError(f"it must return as many objects as it got, {len(objects)}")
        return converted


def _checked(new: Any, old: Object, api_version: str) -> Object:
    """Of an object's metadata, a webhook may change only labels and annotations."""
    if dig(new, "apiVersion") != api_version or new.get("kind") != old["kind"]:
        raise ValueError(f"it must return a {old['kind']} of {api_version}")
    codec.check_depth(new)
    given, metadata = codec.conform_metadata(new.get("metadata")), dict(old.get("metadata") or {})
    for key in ("name", "namespace", "uid"):
        if given.get(key) != (metadata.get(key) or None):
            raise ValueError(f"it must not change metadata.{key}")
    for key, errors_in in (("labels", label_errors), ("annotations", annotation_errors)):
        if given.get(key) != metadata.pop(key, None):
            for error in errors_in(given.get(key), f"metadata.{key}"):
                raise ValueError(str(error))
        if key in given:
            metadata[key] = given[key]
    return {**new, "metadata": metadata}
