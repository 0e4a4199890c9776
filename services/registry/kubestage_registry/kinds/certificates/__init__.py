"""The certificates.k8s.io group."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.certificates.bundles import TRUST_BUNDLE
from kubestage_registry.kinds.certificates.podrequests import POD_REQUEST
from kubestage_registry.kinds.certificates.requests import SIGNING_REQUEST

_GROUP = "certificates.k8s.io"


def install(api: Api) -> None:
    api.define(_GROUP, "certificatesigningrequests", SIGNING_REQUEST)
    api.define(_GROUP, "clustertrustbundles", TRUST_BUNDLE)
    api.define(_GROUP, "podcertificaterequests", POD_REQUEST)
