"""Each kind of patch, as a way to make the new object from the old."""

from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from kubestage import codec, offloop
from kubestage.api.errors import ApiError, bad_request, invalid, too_large
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import GroupVersionKind, Object, clone, dig
from kubestage.codec.formats import with_plain_numbers
from kubestage.managedfields.values import restore_nulls
from kubestage.patch import json_patch, merge_patch, strategic_merge_patch
from kubestage_registry.requests import decoding
from kubestage_registry.requests.call import Call
from kubestage_registry.requests.options import WriteOptions
from kubestage_registry.requests.swelling import accepted
from kubestage_registry.store.operation import Operation
from kubestage_registry.store.update import Revision
from kubestage_registry.store.views import View

JSON_PATCH = "application/json-patch+json"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"


def patch_type(call: Call) -> str:
    media_type = decoding.media_type_of(call.request)
    accepted = [JSON_PATCH, MERGE, STRATEGIC, APPLY]
    if call.served.resource.custom:
        accepted.remove(STRATEGIC)
    if media_type not in accepted:
        error = decoding.unsupported(accepted)
        error.details = None if call.served.resource.custom else {}
        raise error
    return media_type


def _bad_result(body: bytes, why: str) -> ApiError:
    return invalid("", "", "", [FieldError.invalid("patch", body.decode(errors="replace"), why)])


def _check_version(found: object, gvk: GroupVersionKind, call: Call, media_type: str) -> None:
    """For a patch that has changed it. Whatever passes here is left to decoding."""
    if call.served.resource.custom and gvk == call.served.gvk:
        if isinstance(found, str) and found and found.count("/") < 2:
            wrong = FieldError.invalid("apiVersion", found, f"must be {gvk.api_version}")
            raise invalid("", gvk.kind, call.request.name, [wrong])
    elif not found and media_type != STRATEGIC:
        raise bad_request(f"the patch takes away the apiVersion, {gvk.api_version}")


def patching(call: Call, view: View, media_type: str, options: WriteOptions) -> Revision:
    body = call.request.body
    parsed = decoding.parse(body, codec.JSON)
    call.decoded = parsed.value
    if media_type == STRATEGIC:
        parsed.value = with_plain_numbers(parsed.value)
    patchers: dict[str, Callable[[Object, Any], Object]] = {
        JSON_PATCH: json_patch,
        MERGE: merge_patch,
        STRATEGIC: partial(strategic_merge_patch, gvk=view.gvk),
    }

    def patch(old: Object) -> Object:
        patched = patchers[media_type](old, parsed.value)
        codec.check_depth(patched)
        if media_type == JSON_PATCH and len(orjson.dumps(patched)) > 4 * decoding.MAX_BODY_BYTES:
            raise too_large("the patch makes an object that is too large to store")
        return patched

    def accept(patched: Object) -> Object:
        findings = list(parsed.duplicates)
        custom = call.served.resource.custom and view.gvk == call.served.gvk
        if isinstance(patched, dict) and patched.get("apiVersion") != view.gvk.api_version:
            _check_version(patched.get("apiVersion"), view.gvk, call, media_type)
        try:
            typed = decoding.with_type(patched, view.gvk, custom)
            new = accepted(view.accept, typed, findings, custom)
        except ApiError as error:
            if error.code == 413:
                raise
            raise _bad_result(body, error.message) from None
        if problem := decoding.strictness_problem(options.validation, findings):
            raise _bad_result(body, problem)
        return new

    async def make(old: Object | None) -> Object:
        assert old is not None
        patched = await offloop.run_pure(offloop.weigh(old, parsed.value), patch, old)
        new = await offloop.run_pure(offloop.weigh(patched), accept, patched)
        owning = view.field_manager.update(old, new, options.manager)
        await offloop.drive(offloop.weigh(old, new), owning)
        return new

    return Revision(view, make)


def applying(call: Call, view: View, operation: Operation, options: WriteOptions) -> Revision:
    request = call.request
    parsed = decoding.parse(request.body, codec.YAML)
    if not isinstance(applied := with_plain_numbers(parsed.value), dict):
        raise bad_request("an apply patch must be an object")
    if problem := decoding.strictness_problem(options.validation, parsed.duplicates):
        raise bad_request(problem)
    call.decoded = applied

    async def make(old: Object | None) -> Object:
        weight = offloop.weigh(old, applied)
        merging = view.field_manager.apply(old, clone(applied), options.manager, options.force)
        merged, custom = await offloop.drive(weight, merging), call.served.resource.custom
        new = await offloop.run_pure(weight, accepted, view.accept, merged, None, custom)
        if custom and view.gvk == call.served.gvk:
            # No null is pruned from an applied object, so validation meets it.
            await offloop.run(weight, restore_nulls, merged, new, True)
        if old is None and (uid := dig(new, "metadata", "uid")):
            why = f"the provided object specified UID {uid}, and no existing object was found"
            raise operation.conflict(f"uid mismatch: {why}")
        new.setdefault("metadata", {})
        return new

    return Revision(view, make, may_create=not request.subresource)
