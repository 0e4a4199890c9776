"""What lies outside the servers under test: an OIDC issuer, and the three kinds of webhook."""

import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from joserfc import jws
from joserfc.jwk import ECKey, RSAKey

from kubestage.pki import kubeconfig
from kubestage.pki.authority import Authority, Identity

TOKEN_ANSWERS = {
    "hook-good": {
        "authenticated": True,
        "user": {"username": "hooked", "uid": "7", "groups": ["g"], "extra": {"k": ["v"]}},
    },
    "hook-elsewhere": {"authenticated": True, "user": {"username": "x"}, "audiences": ["other"]},
    "hook-error": {"authenticated": False, "error": "the account is locked"},
}
ACCESS_ANSWERS = {
    "hook-allowed": {"allowed": True, "reason": "the webhook likes it"},
    "hook-denied": {"allowed": False, "denied": True, "reason": "the webhook does not"},
    "hook-both": {"allowed": True, "denied": True},
}
DISTRIBUTED = {
    "good": {"groups": ["far", "away"]},
    "empty": {},
    "expired": {"groups": ["far"], "exp": 1},
    "foreign": {"groups": ["far"], "aud": "another"},
    "forged": {"groups": ["far"], "key": RSAKey.generate_key(2048, {"kid": "r"})},
}


def signed(claims, key, algorithm=None):
    header = {"alg": algorithm or ("RS256" if key.key_type == "RSA" else "ES256")}
    header |= {"kid": key.kid} if key.kid else {}
    return jws.serialize_compact(header, json.dumps(claims), key, algorithms=[header["alg"]])


class Outside:
    """A caller is told apart by the bearer token in its kubeconfig."""

    def __init__(self, directory, port, authority):
        self.directory = directory
        self.url = f"https://127.0.0.1:{port}"
        self.authority = authority
        self.keys = [RSAKey.generate_key(2048, {"kid": "r"}), ECKey.generate_key(auto_kid=True)]
        self.received = []

    def kubeconfig(self, path, caller):
        file = self.directory / f"{path}-{caller}.kubeconfig"
        file.write_bytes(kubeconfig(f"{self.url}/{path}", self.authority.certificate_pem, caller))
        return file

    def id_token(self, key=None, algorithm=None, **claims):
        claims = {"iss": self.url, "aud": "cluster", "exp": int(time.time()) + 600} | claims
        present = {name: value for name, value in claims.items() if value is not None}
        return signed(present, key or self.keys[0], algorithm)

    def bodies(self, path, caller):
        return [body for *source, body in self.received if source == [f"/{path}", caller]]

    def answer(self, path, body):
        if path == "/.well-known/openid-configuration":
            return {"issuer": self.url, "jwks_uri": f"{self.url}/former-keys"}
        if path == "/keys":
            return {"keys": [key.as_dict(private=False) for key in self.keys]}
        if path.startswith("/claims/"):
            return self.id_token(**DISTRIBUTED[path.rpartition("/")[2]]).encode()
        if path == "/authn":
            return body | {"status": TOKEN_ANSWERS.get(body["spec"]["token"], {})}
        if path == "/authorize":
            name = body["spec"].get("resourceAttributes", {}).get("name")
            status = ACCESS_ANSWERS.get(name, {"allowed": False})
            return None if name == "hook-broken" else body | {"status": status}
        return {}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        outside, path = self.server.outside, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        caller = self.headers.get("Authorization", "").removeprefix("Bearer ")
        outside.received.append((path, caller, body))
        reply = outside.answer(path, body)
        self.send_response(302 if path == "/former-keys" else 400 if reply is None else 200)
        self.send_header("Location", "/keys")
        self.send_header("Content-Type", "application/json")
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = _serve

    def log_message(self, *_):
        pass


@contextmanager
def serve_outside(directory):
    authority = Authority.create("outside")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving = authority.issue(Identity("outside", hosts=("127.0.0.1",)))
    tls.load_cert_chain(*serving.write(directory / "serving"))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        server.outside = Outside(directory, server.server_port, authority)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.outside
        finally:
            server.shutdown()
