from cryptography.hazmat.primitives.serialization import load_pem_private_key

from agonize.cluster.embedded.credentials import write_credentials


def test_tokens_are_signed_with_a_key_of_their_own_that_kubernetes_reads(tmp_path):
    write_credentials(tmp_path, tmp_path / "outside", 6443, [])

    key = (tmp_path / "service-accounts.key").read_bytes()
    assert key.startswith(b"-----BEGIN EC PRIVATE KEY-----")
    assert load_pem_private_key(key, None).curve.name == "secp256r1"
    assert [file.read_bytes() for file in tmp_path.glob("*.key")].count(key) == 1
