"""Another cluster for multi-cluster allocation to forward to, which is this one under another name."""

from agonize.cluster.kube import Json
from agonize.errors import Unsupported
from agonize.install.allocator_route import find_allocator
from agonize.install.rendering import Rendering
from agonize.scenario.script_pod import Script, ScriptPod, in_base64
from agonize.scenario.workspace import Workspace
from agonize.shipped import FIXTURES

__tracebackhide__ = True

_PORT = 443  # which Agones adds to an endpoint that has none


def remote_cluster(workspace: Workspace, name: str, account: str, rendering: Rendering) -> Json:
    if not workspace.cluster.owned:
        raise Unsupported("it needs a relay that lets any Pod allocate, which is not started on an existing cluster")
    allocator = find_allocator(workspace.kube, "grpc", rendering)
    if not (allocator.tls and allocator.tls.identity):
        raise Unsupported("it needs an allocator service with mutual TLS")
    script = Script(
        "relay",
        files={"relay.py": (FIXTURES / "allocator/relay.py").read_bytes()},
        ports={"grpc": _PORT},
        arguments=["--port", str(_PORT), allocator.host, str(allocator.port)],
        keys={"allocator-ca.crt": allocator.tls.authority.encode(), "client.pem": allocator.tls.identity},
    )
    relay = ScriptPod(workspace, name, account, script)
    return {
        "clusterName": name,
        "allocationEndpoints": [relay.host],
        "secretName": name,
        "serverCa": in_base64(relay.authority),
        "namespace": workspace.namespace,
    }
