"""Volumes whose files the kubelet writes from API objects."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.kinds.certificates.requests import signer_name
from kubestage_registry.kinds.volumes import downward
from kubestage_registry.kinds.volumes.paths import descending, file_mode, file_path
from kubestage_registry.rules import (
    Errors,
    always,
    between,
    dns_subdomain,
    each,
    fields,
    label_selector,
    must,
    not_blank,
    one_of,
    required,
    under,
)
from kubestage_registry.rules.defaults import defaults, for_each

_MODE = 0o644
_file_defaults = for_each(downward.reference_defaults)


def _no_sources_is_null(volume: Object) -> None:
    volume["sources"] = volume.get("sources") or None


DEFAULTS = {
    "secret": defaults(defaultMode=_MODE),
    "configMap": defaults(defaultMode=_MODE),
    "downwardAPI": defaults(defaultMode=_MODE, items=_file_defaults),
    "projected": defaults(
        _no_sources_is_null,
        defaultMode=_MODE,
        sources=for_each(
            defaults(
                downwardAPI=defaults(items=_file_defaults),
                serviceAccountToken=defaults(expirationSeconds=3600),
            )
        ),
    ),
}


def _one_reference(file: Object) -> Errors:
    if "fieldRef" in file:
        yield from under("fieldRef", downward.file_field(file["fieldRef"]))
        if "resourceFieldRef" in file:
            yield FieldError.invalid("", "resource", "cannot have fieldRef and resourceFieldRef")
    elif "resourceFieldRef" in file:
        yield from under("resourceFieldRef", downward.file_resource(file["resourceFieldRef"]))
    else:
        yield FieldError.required("", "one of fieldRef and resourceFieldRef is required")


_keys = each(fields(key=required(), path=file_path, mode=file_mode))
_pod_files = each(fields(_one_reference, path=file_path, mode=file_mode), indexed=False)


def _downward_files(volume: Object) -> Errors:
    yield from _pod_files(volume.get("items", ()))


secret = fields(secretName=required(), defaultMode=file_mode, items=_keys)
config_map = fields(name=required(), defaultMode=file_mode, items=_keys)
downward_api = fields(_downward_files, defaultMode=file_mode)


def _one_source(source: Object) -> Errors:
    if len(source) > 1:
        yield FieldError.forbidden("", "may not specify more than 1 volume type per source")


def _distinct_paths(volume: Object) -> Errors:
    seen = set()
    for source in volume.get("sources") or ():
        for kind, projection in source.items():
            if kind == "serviceAccountToken" and not projection["path"]:
                yield FieldError.required("path")
            paths = [item["path"] for item in projection.get("items", ())]
            if kind != "serviceAccountToken":
                paths += [projection.get(key) for key in ("path", *_CERTIFICATE_FILES)]
            for path in filter(None, paths):
                if path in seen:
                    yield FieldError.invalid("", path, "conflicting duplicate paths")
                seen.add(path)


def _bundle_name(name: str) -> Errors:
    """That of a signer's bundle begins with the signer's."""
    if not name:
        yield FieldError.required("")
    yield from dns_subdomain(name.rpartition(":")[2])


def _bundle_choice(bundle: Object) -> Errors:
    match "name" in bundle, "signerName" in bundle:
        case True, True:
            yield FieldError.invalid("", bundle, "only one of name and signerName may be used")
        case True, False:
            yield from _named_bundle(bundle)
        case False, True:
            yield from _signers_bundles(bundle)
        case _:
            yield FieldError.required("", "either name or signerName must be specified")


_named_bundle = fields(
    name=_bundle_name,
    labelSelector=must(lambda _: False, "must be unset if name is specified"),
)
_signers_bundles = fields(signerName=not_blank(signer_name), labelSelector=label_selector)
_trust_bundle = fields(_bundle_choice, path=file_path)
_CERTIFICATE_FILES = ("credentialBundlePath", "keyPath", "certificateChainPath")


def _some_certificate_file(source: Object) -> Errors:
    if source.keys().isdisjoint(_CERTIFICATE_FILES):
        yield FieldError.required("", f"must have one of {', '.join(_CERTIFICATE_FILES)}")


_pod_certificate = fields(
    _some_certificate_file,
    signerName=always("", signer_name),
    keyType=always(
        "", one_of("RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519")
    ),
    maxExpirationSeconds=between(3600, 91 * 86400),
    **dict.fromkeys(_CERTIFICATE_FILES, not_blank(file_path)),
)
_projected_object = fields(name=required(), items=_keys)
projected = fields(
    _distinct_paths,
    defaultMode=file_mode,
    sources=each(
        fields(
            _one_source,
            secret=_projected_object,
            configMap=_projected_object,
            downwardAPI=_downward_files,
            clusterTrustBundle=_trust_bundle,
            podCertificate=_pod_certificate,
            serviceAccountToken=fields(expirationSeconds=between(600, 2**32)),
        )
    ),
)
git_repo = fields(repository=required(), directory=descending)
