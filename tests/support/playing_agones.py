"""What a scenario on the hollow chart does in Agones's place."""

from agonize.cluster.kube import GAME_SERVERS, NODES, PODS
from agonize.history.events import GameServerSeen

SIDECAR = """
from http.server import *
import signal, sys
class Sdk(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200); self.send_header("Content-Length", "2"); self.end_headers(); self.wfile.write(b"{}")
    do_POST = do_GET
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
print("the sidecar listens", flush=True)
ThreadingHTTPServer(("127.0.0.1", 9358), Sdk).serve_forever()
"""


def patch(agones, server, changes, writer="controller"):
    path = GAME_SERVERS.path(agones.namespace, server.name)
    agones._workspace.kube.request("PATCH", path, changes, fieldManager=writer)


def move(agones, server, *states):
    for state in states:
        patch(agones, server, {"status": {"state": state}}, "sdk-server" if state == "RequestReady" else "controller")


def give_pod(agones, server, host_port):
    kube, manifest = agones._workspace.kube, server.manifest
    template = manifest["spec"]["template"]
    game = template["spec"]["containers"][0]
    game["ports"] = [
        {"containerPort": 7654, "hostPort": host_port, "protocol": manifest["spec"]["ports"][0]["protocol"]}
    ]
    sidecar = {"name": "sidecar", "image": game["image"], "command": ["python", "-c", SIDECAR]}
    owner = {
        "apiVersion": "agones.dev/v1",
        "kind": "GameServer",
        "name": server.name,
        "uid": manifest["metadata"]["uid"],
    }
    labels = template["metadata"]["labels"] | {"agones.dev/gameserver": server.name}
    spec = {"containers": [game, sidecar], "restartPolicy": "Never", "nodeName": "node-1", "serviceAccountName": "sdk"}
    metadata = {"name": server.name, "labels": labels, "ownerReferences": [owner]}
    kube.create(PODS.path(agones.namespace), PODS.manifest(metadata=metadata, spec=template["spec"] | spec))

    def delete_pod_with_server(event):
        # The garbage collector would too, but takes up to 30 s to learn of a new kind.
        if isinstance(event, GameServerSeen) and event.gone:
            kube.delete(PODS.path(agones.namespace, server.name))

    agones._workspace.recorder.listeners.append(delete_pod_with_server)
    address = kube.get(NODES.path("", "node-1"))["status"]["addresses"][0]["address"]
    patch(agones, server, {"status": {"address": address, "ports": [{"name": "game", "port": host_port}]}})
