"""The certificates and kubeconfigs of one cluster."""

import base64
import json
from pathlib import Path

import trustme

from agonize.cluster.embedded.layout import CONTROL_PLANE_ADDRESS, KUBERNETES_SERVICE_ADDRESS, Node
from agonize.cluster.provider import kubeconfig_of

_SERVICE_NAMES = ("kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")


def write_credentials(config: Path, kubeconfig: Path, port: int, nodes: list[Node]) -> None:
    authority, proxy_authority = trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path(config / "ca.crt")
    proxy_authority.cert_pem.write_to_path(config / "front-proxy-ca.crt")

    def issue(name: str, *hosts: str, group: str | None = None, by: trustme.CA = authority) -> trustme.LeafCert:
        leaf = by.issue_cert(name, *hosts, common_name=name, organization_name=group)
        leaf.cert_chain_pems[0].write_to_path(config / f"{name}.crt")
        leaf.private_key_pem.write_to_path(config / f"{name}.key")
        return leaf

    issue("apiserver", "127.0.0.1", CONTROL_PLANE_ADDRESS, KUBERNETES_SERVICE_ADDRESS, *_SERVICE_NAMES)
    issue("front-proxy", by=proxy_authority)
    for node in nodes:
        issue(node.name, node.address)
    admin = issue("admin", group="system:masters")
    for path, host in ((kubeconfig, "127.0.0.1"), (config / "kubeconfig", CONTROL_PLANE_ADDRESS)):
        path.touch(mode=0o600)
        path.write_text(_kubeconfig(f"https://{host}:{port}", authority, admin))
    # Tokens are signed with a P-256 key of their own. Its certificate is not used.
    trustme.CA(key_type=trustme.KeyType.ECDSA).private_key_pem.write_to_path(config / "service-accounts.key")


def _kubeconfig(server: str, authority: trustme.CA, user: trustme.LeafCert) -> str:
    def data(blob: trustme.Blob) -> str:
        return base64.b64encode(blob.bytes()).decode()

    cluster = {"server": server, "certificate-authority-data": data(authority.cert_pem)}
    keys = {"client-certificate-data": data(user.cert_chain_pems[0]), "client-key-data": data(user.private_key_pem)}
    return json.dumps(kubeconfig_of("agonize", cluster, keys, context={}))
