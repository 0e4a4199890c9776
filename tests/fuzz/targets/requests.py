"""What a request has besides its body: its URL, its query, Accept and a continue token."""

from contextlib import suppress
from urllib.parse import unquote_to_bytes

from kubestage.api import urls
from kubestage.api.errors import ApiError
from kubestage.codec.accept import parse_accept
from kubestage_registry.requests import reads

COVERED = ("kubestage.api.urls", "kubestage.codec.accept", "kubestage_registry.requests.reads")
WORDS = ("://", "[::1]", "%25", "%2f", "%ff", "@", ":80", "?", "#", "&", ";", ";q=", "*/*", "/../")


def seeds():
    yield from ("https://u:p@[fe80::1%25en0]:443/a%20b?x=1&y=%41;z#f", "/api?a=b&a=c", "mailto:a")
    yield 'application/json;as=Table;v="v1";q=0.9, */*'
    yield reads._token(7, "default/a\0")


def check(data):
    text = data.decode(errors="replace")
    for parse in (urls.parse_url, urls.parse_request_url):
        if url := _or_none(parse, text):
            assert unquote_to_bytes(url.escaped_path) == unquote_to_bytes(url.raw_path)
            assert url.hostname in url.host
    canonical = urls.canonical_query(text)
    assert urls.canonical_query(canonical) == canonical
    assert urls.split_query(canonical) == (canonical, [])
    assert all(each.media_type.count("/") == 1 for each in parse_accept(text))
    for token in (text, reads._token(1, text)):
        try:
            _, key = reads._read_token(token)
        except ApiError as error:
            assert error.code == 400
        else:
            assert ".." not in key.split("/")


def _or_none(parse, text):
    with suppress(ValueError):
        return parse(text)
    return None
