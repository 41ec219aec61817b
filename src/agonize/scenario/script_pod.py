"""One of agonize's own scripts in a Pod, behind a Service whose name its certificate bears."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agonize.cluster.kube import CONFIG_MAPS, PODS, SECRETS, SERVICES, Json
from agonize.history.describe import hopeless, pod_trouble
from agonize.record.used_secrets import THROWAWAY
from agonize.scenario.workspace import Goal, Workspace

__tracebackhide__ = True


@dataclass(frozen=True)
class Script:
    """It runs as `NAME.py --tls FOLDER ARGUMENTS`, with its files in `/NAME`."""

    name: str
    files: Mapping[str, bytes]
    ports: Mapping[str, int]  # it is ready once the first is open
    arguments: Sequence[str] = ()
    keys: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # more files for that folder
    labels: Mapping[str, str] = field(default_factory=dict)


class ScriptPod:
    """Its Secret has its name, and holds `tls.crt` and `tls.key`."""

    def __init__(self, workspace: Workspace, name: str, account: str, script: Script) -> None:
        self.host = f"{name}.{workspace.namespace}.svc"
        self._workspace, self._name, self._script = workspace, name, script
        self.authority = self._create_files()
        self.pod = workspace.create(PODS, self._pod_manifest(account))
        ports = [{"name": scheme, "port": port} for scheme, port in script.ports.items()]
        service = SERVICES.manifest(metadata={"name": name}, spec={"selector": {"app": name}, "ports": ports})
        workspace.create_unwatched(SERVICES, service)
        workspace.wait(
            Goal(
                f"{name} to serve",
                reached=lambda: any(each.ready for each in self.pod.view.container_statuses),
                seen=lambda: pod_trouble(self.pod.view),
                impossible=lambda: hopeless(self.pod.view),
            )
        )

    def _create_files(self) -> bytes:
        """Past the history, since some are keys. Returns the certificate that vouches for it."""
        import trustme

        kube, namespace, metadata = self._workspace.kube, self._workspace.namespace, {"name": self._name}
        files = {name: in_base64(content) for name, content in self._script.files.items()}
        kube.create(CONFIG_MAPS.path(namespace), CONFIG_MAPS.manifest(metadata=metadata, binaryData=files))
        authority = trustme.CA()
        leaf = authority.issue_cert(self.host)
        own = {"tls.crt": leaf.cert_chain_pems[0].bytes(), "tls.key": leaf.private_key_pem.bytes()}
        keys = {name: in_base64(content) for name, content in {**self._script.keys, **own}.items()}
        kube.create(SECRETS.path(namespace), SECRETS.manifest(metadata=metadata, type=THROWAWAY, data=keys))
        return authority.cert_pem.bytes()

    def _pod_manifest(self, account: str) -> Json:
        script, port = self._script, next(iter(self._script.ports.values()))
        container = {
            "name": script.name,
            "image": self._workspace.cluster.python_image,
            "command": ["python", "-I", "-S", f"/{script.name}/{script.name}.py", "--tls", "/tls", *script.arguments],
            "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 30},
            "volumeMounts": [
                {"name": script.name, "mountPath": f"/{script.name}"},
                {"name": "tls", "mountPath": "/tls"},
            ],
        }
        spec = {
            "containers": [container],
            # It needs no account, but must name one that exists, and the default one is made only later.
            "serviceAccountName": account,
            "automountServiceAccountToken": False,
            "volumes": [
                {"name": script.name, "configMap": {"name": self._name}},
                {"name": "tls", "secret": {"secretName": self._name}},
            ],
        }
        return PODS.manifest(metadata={"name": self._name, "labels": {"app": self._name, **script.labels}}, spec=spec)


def in_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
