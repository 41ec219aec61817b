"""The certificate that a client shows the allocator service, which must let in only those that it trusts."""

from typing import Literal

from msgspec.structs import replace

from agonize.cluster.endpoint import Endpoint
from agonize.errors import Unsupported

# The chart's own, one from an authority that is made for the occasion, or none at all.
Certificate = Literal["trusted", "untrusted", "none"]


def presenting(endpoint: Endpoint, certificate: Certificate) -> Endpoint:
    if certificate == "trusted":
        return endpoint
    if not (endpoint.tls and endpoint.tls.identity):
        raise Unsupported("it needs an allocator service that asks for a client certificate")
    return replace(endpoint, tls=replace(endpoint.tls, identity=b"" if certificate == "none" else _untrusted()))


def _untrusted() -> bytes:
    import trustme  # loads cryptography, which few tests need

    return trustme.CA().issue_cert("untrusted.invalid").private_key_and_cert_chain_pem.bytes()
