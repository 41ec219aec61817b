import socket
import ssl
import subprocess
import sys
from types import SimpleNamespace

import pytest
import trustme

from agonize.errors import Unsupported
from agonize.scenario.remote_cluster import remote_cluster
from agonize.shipped import FIXTURES

HOST, PATIENCE = "127.0.0.1", 30


def test_the_relay_passes_bytes_both_ways_with_the_allocators_client_certificate(tmp_path):
    ours, charts = trustme.CA(), trustme.CA()
    front = ours.issue_cert("remote.test")
    front.cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
    front.private_key_pem.write_to_path(tmp_path / "tls.key")
    charts.cert_pem.write_to_path(tmp_path / "allocator-ca.crt")
    charts.issue_cert("client.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    as_client, as_allocator = ssl.create_default_context(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ours.configure_trust(as_client)
    as_client.set_alpn_protocols(["h2"])
    charts.issue_cert("another.test").configure_cert(as_allocator)
    charts.configure_trust(as_allocator)
    as_allocator.verify_mode = ssl.CERT_REQUIRED

    with socket.create_server((HOST, 0)) as allocator:
        allocator.settimeout(PATIENCE)
        command = [sys.executable, "-I", "-S", FIXTURES / "allocator/relay.py", "--tls", tmp_path, "--host", HOST]
        command += ["--port", "0", HOST, str(allocator.getsockname()[1])]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
            try:
                plain = socket.create_connection((HOST, int(relay.stdout.readline())), PATIENCE)
                with (
                    as_client.wrap_socket(plain, server_hostname="remote.test") as client,
                    as_allocator.wrap_socket(allocator.accept()[0], server_side=True) as served,
                ):
                    client.sendall(b"request")
                    served.sendall(served.recv(99).upper())
                    assert (client.recv(99), client.selected_alpn_protocol()) == (b"REQUEST", "h2")
            finally:
                relay.terminate()

    assert relay.returncode == 0


def test_no_relay_is_started_on_an_existing_cluster():
    workspace = SimpleNamespace(cluster=SimpleNamespace(owned=False))

    with pytest.raises(Unsupported, match="existing cluster"):
        remote_cluster(workspace, "remote-1", "sdk", None)
