"""Where allocations are sent, and as whom, in a form that another process can be given."""

import ssl
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from agonize.cluster.temporary import temporary_folder

# The Kubernetes API, or the allocator service over either protocol.
Route = Literal["kubernetes", "grpc", "rest"]


class Tls(Struct, frozen=True):
    authority: str  # empty for those that the system trusts
    identity: bytes = b""  # the client's certificate and its key
    server_name: str = ""  # empty if the server's certificate names no host


class Endpoint(Struct, frozen=True):
    route: Route
    host: str
    port: int
    tls: Tls | None
    path: str = "/gameserverallocation"
    token: str = ""


@lru_cache(maxsize=8)
def tls_context(tls: Tls, http2: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = bool(tls.server_name)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # given a certificate, the chart offers it as its own CA
    context.set_alpn_protocols(["h2" if http2 else "http/1.1"])
    if tls.authority:
        context.load_verify_locations(cadata=tls.authority)
    else:
        context.load_default_certs()
    if tls.identity:
        # The ssl module takes a key only from a file. This one is private, and gone at once.
        with temporary_folder() as folder:
            (folder / "identity.pem").write_bytes(tls.identity)
            context.load_cert_chain(folder / "identity.pem")
    return context
