"""An authz stage from proto/ alone. Administrators may do anything; others read all but Secrets.

python examples/authz_stage.py 127.0.0.1:7000 .kubestage/pki/authz

Point the other stages at it with `--peer authz=127.0.0.1:7000`. proto/README.md has the contract.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from kubestage.pb import authz_pb2_grpc
from kubestage.pb.authz_pb2 import Access, Verdict

CALLERS = {
    f"{stage}.kubestage.internal".encode()
    for stage in ("gateway", "registry", "admission", "aggregator-proxy")
}


class Authz(authz_pb2_grpc.AuthzServicer):
    def Authorize(self, access: Access, context: grpc.ServicerContext) -> Verdict:
        if not CALLERS.intersection(context.auth_context()["x509_common_name"]):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "this stage may not ask")
        if "system:masters" in access.user.groups:
            return Verdict(decision=Verdict.ALLOW)
        # A get of a subresource can run a command in a pod.
        reads = access.verb in ("get", "list", "watch") and not access.subresource
        asks_of_self = access.resource.startswith("selfsubject")
        harmless = asks_of_self or (reads and access.resource != "secrets")
        if harmless and "system:authenticated" in access.user.groups:
            return Verdict(decision=Verdict.ALLOW, reason="everyone may read")
        return Verdict(decision=Verdict.DENY, reason="only administrators may do that")


def main(address: str, keys: str) -> None:
    authority, key, certificate = (
        Path(keys, name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt")
    )
    tls = grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)
    server = grpc.server(ThreadPoolExecutor(4))
    authz_pb2_grpc.add_AuthzServicer_to_server(Authz(), server)
    server.add_secure_port(address, tls)
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
