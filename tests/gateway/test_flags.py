"""A gateway with most of its flags set."""

import socket
import ssl
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
import zttp
from cryptography import x509
from fastapi import FastAPI

from kubestage.flags import FlagError, Settings
from kubestage.pki.authority import Identity
from kubestage_gateway.filters import connections
from kubestage_gateway.http.tls import Tls
from kubestage_gateway.routes.debug import log_routes
from tests.gateway.extra import running_gateway
from tests.harness import Request, eventually, start_reference

BROWSER_FLAGS = (
    r"--cors-allowed-origins=//app\.example\.com$",
    "--strict-transport-security-directives=max-age=60,preload",
)


@pytest.fixture(scope="module")
def configured(kubestage, tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("serving"), kubestage.pki.authority("cluster")

    def issue(name, *hosts):
        return authority.issue(Identity(name, hosts=hosts)).write(folder / name)

    default = issue("default", "127.0.0.1")
    flags = (
        *BROWSER_FLAGS,
        f"--tls-cert-file={default[0]}",
        f"--tls-private-key-file={default[1]}",
        "--tls-sni-cert-key={},{}".format(
            *issue("by-certificate", "own.example.com", "named.example.com")
        ),
        "--tls-sni-cert-key={},{}:named.example.com,*.wild.example.com".format(
            *issue("by-flag", "other")
        ),
        "--tls-cipher-suites=TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
        "--goaway-chance=0.02",
    )
    with running_gateway(kubestage, *flags) as server:
        yield SimpleNamespace(server=server, folder=folder, authority=authority)


def handshake(server, name=None, ciphers=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if ciphers:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(ciphers)
    with (
        socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 60) as plain,
        context.wrap_socket(plain, server_hostname=name) as secured,
    ):
        return x509.load_der_x509_certificate(secured.getpeercert(True)).subject.rfc4514_string()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (None, "default"),
        ("unknown.example.com", "default"),
        ("own.example.com", "by-certificate"),
        ("Named.example.com", "by-flag"),
        ("a.wild.example.com", "by-flag"),
    ],
)
def test_sni(configured, name, expected):
    assert handshake(configured.server, name) == f"CN={expected}"


def test_only_the_named_suites_are_spoken(configured):
    assert handshake(configured.server, ciphers="ECDHE-ECDSA-AES128-GCM-SHA256")
    with pytest.raises(OSError):
        handshake(configured.server, ciphers="ECDHE-ECDSA-AES256-GCM-SHA384")


def test_certificates_reload_and_a_broken_one_is_not_taken(configured):
    server, stem = configured.server, configured.folder / "default"
    stem.with_suffix(".crt").write_text("half written")
    eventually(lambda: "keeping the old serving certificates" in server.log.read_text())
    assert handshake(server) == "CN=default"
    renewed = configured.authority.issue(Identity("renewed", hosts=("127.0.0.1",)))
    renewed.write(stem)
    stem.with_suffix(".crt").write_bytes(
        b"\xef\xbb\xbf" + renewed.certificate_pem.replace(b"\n", b"\r\n")
    )
    eventually(lambda: handshake(server) == "CN=renewed")


def test_browser_headers(configured, tmp_path):
    names = [
        "strict-transport-security",
        *(
            f"access-control-{each}"
            for each in (
                "allow-origin",
                "allow-methods",
                "allow-headers",
                "allow-credentials",
                "expose-headers",
            )
        ),
    ]
    steps = [
        Request(
            method,
            "/api/v1/namespaces/none",
            headers={"Origin": origin},
            token=token,
            reply_headers=names,
        )
        for method, token in (("OPTIONS", "wrong"), ("GET", None))
        for origin in ("https://app.example.com", "https://app.example.com.evil.test", None)
    ]
    with start_reference(tmp_path, *BROWSER_FLAGS) as reference:
        assert configured.server.play(steps) == reference.play(steps)


def test_goaway_is_sent_by_chance_and_its_request_is_still_served(configured):
    tls, client = configured.server.tls(), zttp.Connection(zttp.CLIENT, protocol=zttp.HTTP2)
    tls.set_alpn_protocols(["h2"])
    plain = socket.create_connection(("127.0.0.1", urlsplit(configured.server.url).port), 60)
    events = []
    with tls.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
        client.initiate_connection()
        # One chance in fifty: a thousand requests all miss it twice in a billion runs.
        for sent in range(1, 1000):
            # A preflight is answered without asking another stage.
            headers = [(b"host", b"a"), (b"origin", b"https://app.example.com")]
            client.send_request(b"OPTIONS", b"/", b"2", headers).end_message()
            connection.sendall(client.data_to_send())
            while events.count(zttp.Response) < sent:
                data = connection.recv(65536)
                assert data
                client.receive_data(data)
                events += map(type, iter(client.next_event, zttp.NEED_DATA))
            if zttp.GoAway in events:
                return
    pytest.fail("no GOAWAY came")


def test_verbosity_turns_the_request_log_on(configured):
    server = configured.server
    server.request("GET", "/before")
    assert server.request("PUT", "/debug/flags/v", "3").code == 200
    server.request("GET", "/after?token=hush")
    eventually(lambda: '"url.path":"/after"' in server.log.read_text())
    assert not any(text in server.log.read_text() for text in ("/before", "hush", "admin-token"))
    assert server.request("PUT", "/debug/flags/v", "loud").code == 400


async def test_the_logs_handler_stays_inside_its_folder(tmp_path):
    (tmp_path / "log/pods").mkdir(parents=True)
    (tmp_path / "log/pods/<a>.log").write_text("inside")
    (tmp_path / "secret").write_text("outside")
    app = FastAPI()
    app.include_router(log_routes(tmp_path / "log"))
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://logs"
    ) as client:
        assert '<a href="%3Ca%3E.log">&lt;a&gt;.log</a>' in (await client.get("/logs/pods")).text
        assert (await client.get("/logs/pods/<a>.log")).text == "inside"
        assert (await client.get("/logs/%2E%2E/secret")).status_code == 404
        assert (await client.get(f"/logs/{tmp_path}/secret")).status_code == 404


@pytest.mark.parametrize(
    ("build", "flag", "value", "complaint"),
    [
        (connections.cors, "cors-allowed-origins", "example.com", "could match part of a host"),
        (connections.cors, "cors-allowed-origins", "(", "unterminated"),
        (connections.goaway, "goaway-chance", "0.5", "not between 0 and 0.02"),
        (connections.strict_transport, "strict-transport-security-directives", "x", "'x' is not"),
        (Tls, "tls-cipher-suites", "TLS_RSA_WITH_RC4_128_SHA", "RC4_128_SHA is not a suite"),
        (Tls, "tls-sni-cert-key", "only.crt", "is not CERT,KEY"),
        (Tls, "tls-cert-file", "/no/such/file", "No such file"),
        (Tls, "tls-cert-file", __file__, "not a PEM certificate"),
    ],
)
def test_a_wrong_value_is_refused_by_name(build, flag, value, complaint):
    given = {"tls-cert-file": [__file__], "tls-private-key-file": [__file__], flag: [value]}
    with pytest.raises(FlagError, match=f"--{flag}: .*{complaint}"):
        build(Settings(given)) if build is Tls else build(Settings(given), None)
