"""Where a webhook is reached: by URL, or through a Service."""

from collections.abc import Iterator

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.urls import parse_url

_FORM = "; desired format: https://host[/path]"


def client_config_errors(config: Object, path: str = "") -> Iterator[FieldError]:
    prefix = f"{path}." if path else ""
    if ("url" in config) == ("service" in config):
        yield FieldError.required(path, "exactly one of url or service is required")
    elif "url" in config:
        yield from _url_errors(config["url"], f"{prefix}url")
    else:
        yield from _service_errors(config["service"], f"{prefix}service")


def _url_errors(text: str, path: str) -> Iterator[FieldError]:
    try:
        url = parse_url(text)
    except ValueError as error:
        yield FieldError.required(path, f"url must be a valid URL: {error}{_FORM}")
        return
    for is_wrong, value, why in (
        (url.scheme != "https", url.scheme, f"'https' is the only allowed URL scheme{_FORM}"),
        (not url.host, url.host, f"host must be specified{_FORM}"),
        (
            url.user is not None,
            # It may hold a password.
            "<value omitted>" if ":" in (url.user or "") else url.user,
            "user information is not permitted in the URL",
        ),
        (url.fragment, url.fragment, "fragments are not permitted in the URL"),
        (url.query, url.query, "query parameters are not permitted in the URL"),
    ):
        if is_wrong:
            yield FieldError.invalid(path, value, why)


def _service_errors(service: Object, path: str) -> Iterator[FieldError]:
    # kube-apiserver reports each at the other's place.
    for key, place in (("name", "namespace"), ("namespace", "name")):
        if not service.get(key):
            yield FieldError.required(f"{path}.{place}", f"service {key} is required")
    if not 0 < service.get("port", 443) < 65536:
        yield FieldError.invalid(
            f"{path}.port",
            service["port"],
            "port is not valid: must be between 1 and 65535, inclusive",
        )
    given = service.get("path", "")
    if given in ("", "/"):
        return
    if not given.startswith("/"):
        yield FieldError.invalid(f"{path}.path", given, "must start with a '/'")
    for index, segment in enumerate(given[1:].removesuffix("/").split("/")):
        if not segment:
            yield FieldError.invalid(f"{path}.path", given, f"segment[{index}] may not be empty")
        for problem in names.dns_subdomain(segment) if segment else ():
            yield FieldError.invalid(f"{path}.path", given, f"segment[{index}]: {problem}")
