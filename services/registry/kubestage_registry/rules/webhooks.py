"""Where a webhook is reached: by URL, or through a Service."""

from collections.abc import Iterator

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.urls import parse_url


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
        yield FieldError.required(path, f"url must be a valid URL: {error}")
        return
    for is_wrong, value, why in (
        (url.scheme != "https", url.scheme, "'https' is the only allowed URL scheme"),
        (not url.host, url.host, "host must be specified"),
        (
            url.user is not None,
            "<value omitted>",
            "user information is not permitted in the URL",
        ),
        (url.fragment, url.fragment, "fragments are not permitted in the URL"),
        (url.query, url.query, "query parameters are not permitted in the URL"),
    ):
        if is_wrong:
            yield FieldError.invalid(path, value, why)


def _service_errors(service: Object, path: str) -> Iterator[FieldError]:
    for key in ("name", "namespace"):
        if not service.get(key):
            yield FieldError.required(f"{path}.{key}")
    if not 0 < service.get("port", 443) < 65536:
        yield FieldError.invalid(f"{path}.port", service["port"], "must be from 1 to 65535")
    given = service.get("path", "")
    if given in ("", "/"):
        return
    if not given.startswith("/"):
        yield FieldError.invalid(f"{path}.path", given, "must start with a '/'")
    for index, segment in enumerate(given[1:].removesuffix("/").split("/")):
        for problem in names.dns_subdomain(segment):
            yield FieldError.invalid(f"{path}.path", given, f"segment[{index}]: {problem}")
