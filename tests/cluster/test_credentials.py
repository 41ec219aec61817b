import json

from cryptography.hazmat.primitives.serialization import load_pem_private_key

from agonize.cluster.embedded.credentials import write_credentials
from agonize.cluster.existing.access import only_context


def test_tokens_are_signed_with_a_key_of_their_own_that_kubernetes_reads(tmp_path):
    write_credentials(tmp_path, tmp_path / "outside", 6443, [])

    key = (tmp_path / "service-accounts.key").read_bytes()
    assert key.startswith(b"-----BEGIN EC PRIVATE KEY-----")
    assert load_pem_private_key(key, None).curve.name == "secp256r1"
    assert [file.read_bytes() for file in tmp_path.glob("*.key")].count(key) == 1


def test_kubeconfig_leads_to_the_api_server_on_loopback_and_is_private(tmp_path):
    write_credentials(tmp_path, tmp_path / "outside", 6443, [])

    assert json.loads((tmp_path / "outside").read_text())["current-context"] == "agonize"
    assert (
        only_context("agonize", str(tmp_path / "outside"))["clusters"][0]["cluster"]["server"]
        == "https://127.0.0.1:6443"
    )
    assert (tmp_path / "outside").stat().st_mode & 0o777 == 0o600
