"""A real recording, fed by hand, beside an API server and nodes that are only pretended."""

import itertools
import json
import time
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest

from agonize.cluster.kube import DEPLOYMENTS, NODES, PODS, SERVICES, ApiError, Home, Kube
from agonize.faults.base import Site
from agonize.faults.chaos import Chaos
from agonize.history.events import FORMAT, Header
from agonize.history.objects import SIDECAR_CONTAINER
from agonize.program.storm import play_storm
from agonize.program.storm_plan import StormPlan
from agonize.record.recorder import Recorder
from agonize.record.watch import GAME_CONTAINER_LABEL
from agonize.scenario.fleet import Fleet
from agonize.scenario.server import GameServer
from agonize.scenario.workspace import Workspace

NAMESPACE = "test"
HOME = Home()
LIMITS = (
    "chaos_mesh._WEBHOOK_PATIENCE",
    "course.LANDING_LIMIT",
    "course.MOMENT_LIMIT",
    "course.RECOVERY_LIMIT",
    "course.UNDO_LIMIT",
    "course._WATCH_LAG",
    "health.RECOVERY_LIMIT",
)


class Api(Kube):
    """Keeps objects by path. An entry of `answers`, by method and end of path, is raised, called or returned."""

    def __init__(self):
        self.objects, self.answers, self.requests = {}, {}, []

    def read(self, method, path, body=None, **query):
        self.requests.append((method, path, body, query))
        own = (each for (verb, end), each in list(self.answers.items()) if verb == method and path.endswith(end))
        answer = next(own, lambda body: self._usual(method, path, body, query))
        if isinstance(answer, Exception):
            raise answer
        answer = answer(body) if callable(answer) else answer
        return answer if isinstance(answer, bytes) else json.dumps(answer or {}).encode()

    def close(self):
        pass

    @property
    def writes(self):
        return [
            (method, path, body)
            for method, path, body, query in self.requests
            if method != "GET" and "dryRun" not in query
        ]

    def _usual(self, method, path, body, query):
        if method == "POST" and "dryRun" not in query:
            self.objects[f"{path}/{body['metadata']['name']}"] = body
        if method in ("POST", "PATCH"):
            return body
        if path.endswith(("/pods", "/deployments", "/nodes")):
            return {"items": [each for at, each in list(self.objects.items()) if at.rpartition("/")[0] == path]}
        if path not in self.objects:
            raise ApiError(404, f"{path} not found")
        return self.objects.pop(path) if method == "DELETE" else self.objects[path]


class Nodes:
    """The cluster. It knows the tasks of containerd, and leaves every other command to `shell`."""

    def __init__(self, folder):
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"
        self.owned, self.nodes = True, ["node-1", "node-2"]
        self.tasks, self.commands, self.restarted = {}, [], []
        self.shell = lambda command: ""

    def run_on_node(self, node, command):
        if command[2:4] == ("tasks", "list"):
            rows = [f"{task} {pid} RUNNING" for task, (host, pid) in self.tasks.items() if host == node]
            return "\n".join(["TASK PID STATUS", *rows])
        if command[2:4] == ("containers", "list"):
            uid = command[-1].partition("==")[2].partition(",")[0]
            return f"{uid}-old-sandbox\n{uid}-sandbox\n"
        self.commands.append((node, " ".join(command)))
        return self.shell(" ".join(command))

    def restart_node(self, node):
        self.restarted.append(node)


class Rig:
    def __init__(self, recorder, folder):
        self.recorder, self.folder, self.api, self.cluster = recorder, folder, Api(), Nodes(folder)
        self.workspace = Workspace(self.cluster, self.api, NAMESPACE, recorder)
        self.workspace.wait_limit = 0
        rendering = SimpleNamespace(home=HOME, game_namespace="default")
        self.installation = SimpleNamespace(cluster=self.cluster, rendering=rendering, chaos_mesh=False)
        self.announced, self.recorded = [], []
        recorder.listeners.append(self.recorded.append)
        self._versions = itertools.count(1)
        self.api.objects[SERVICES.path("default", "kubernetes")] = {"spec": {"clusterIP": "192.0.2.1"}}
        self.api.objects["/apis/allocation.agones.dev/v1"] = {}
        for name in self.cluster.nodes:
            self.node(name)

    @property
    def site(self):
        return Site(self.workspace, self.installation)

    def chaos(self, *steps, may_disturb=True):
        plan = StormPlan(seed="", steps=list(steps)) if steps else None
        storm = partial(play_storm, plan, self.folder, self.site, SimpleNamespace(pause=time.sleep))
        return Chaos(self.site, storm, self.announced.append, may_disturb)

    def end_the_test(self):
        self.workspace.activities.close()
        for epilogue in self.workspace.epilogues:
            epilogue()

    def events(self, kind):
        return self.workspace.read(lambda: [each for each in self.recorded if isinstance(each, kind)])

    def show(self, watch, manifest, change="modified"):
        metadata = manifest["metadata"]
        metadata |= {"uid": f"{watch}-{metadata['name']}", "resourceVersion": str(next(self._versions))}
        self.recorder.changed_object(watch, change, manifest)
        return self.workspace.world.of_watch(watch)[metadata["uid"]]

    def node(self, name, ready=True):
        status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
        self.api.objects[NODES.path("", name)] = {"metadata": {"name": name}, "spec": {}, "status": status}

    def server(self, name, state="Ready", *, namespace=NAMESPACE, ours=True, **pod_spec):
        owner = {"kind": "GameServer", "name": name, "uid": f"gameserver-{name}"}
        labels = {GAME_CONTAINER_LABEL: "game"} if ours else {}
        metadata = {"name": name, "namespace": namespace, "labels": labels, "ownerReferences": [owner]}
        self._add_pod("pod", pod(metadata, ["game", SIDECAR_CONTAINER], **pod_spec))
        manifest = {
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"container": "game", "ports": [{"name": "game", "protocol": "TCP"}]},
            "status": {"state": state, "address": "192.0.2.9", "ports": [{"name": "game", "port": 7000}]},
        }
        return GameServer(self.workspace, self.show("gameserver", manifest))

    def fleet_of(self, *servers):
        """A Fleet that has just these servers."""
        manifest = {"metadata": {"name": "fleet", "namespace": NAMESPACE}}
        fleet = Fleet(self.workspace, self.show("fleet", manifest), None)
        fleet.servers = lambda: list(servers)
        return fleet

    def component(self, role, *names, election=False):
        labels = {"agones.dev/role": role}
        container = {"name": role, "env": [{"name": "LEADER_ELECTION", "value": str(election).lower()}]}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        self.api.objects[DEPLOYMENTS.path(HOME.namespace, f"agones-{role}")] = {
            "metadata": {"name": f"agones-{role}", "namespace": HOME.namespace},
            "spec": {"replicas": len(names), "template": template},
        }
        pods = [pod({"name": name, "namespace": HOME.namespace, "labels": labels}, [role]) for name in names]
        for each in pods:
            self._add_pod("system-pod", each)
        return pods

    def lease(self, role, holder, renewed=False):
        times = itertools.count() if renewed else itertools.repeat(0)
        self.api.answers["GET", f"/leases/agones-{role}-lock"] = lambda body: {
            "spec": {"holderIdentity": holder, "renewTime": str(next(times))}
        }

    def remove_pod(self, name, namespace=NAMESPACE):
        watch = "pod" if namespace == NAMESPACE else "system-pod"
        self.show(watch, self.api.objects.pop(PODS.path(namespace, name)), "deleted")

    def kill(self, name, container, exit_code=137):
        """As the kubelet shows a container that has ended and runs again."""
        manifest = self.api.objects[PODS.path(NAMESPACE, name)]
        status = next(each for each in manifest["status"]["containerStatuses"] if each["name"] == container)
        status |= {"containerID": "containerd://next", "lastState": {"terminated": {"exitCode": exit_code}}}
        self.show("pod", manifest)

    def _add_pod(self, watch, manifest):
        self.show(watch, manifest)
        metadata, node = manifest["metadata"], manifest["spec"]["nodeName"]
        self.api.objects[PODS.path(metadata["namespace"], metadata["name"])] = manifest
        self.cluster.tasks.setdefault(f"{metadata['uid']}-sandbox", (node, 100 + len(self.cluster.tasks)))


def pod(metadata, containers, **spec):
    usual = {"nodeName": "node-1", "terminationGracePeriodSeconds": 30}
    statuses = [
        {"name": each, "containerID": f"containerd://{metadata['name']}-{each}", "state": {"running": {}}}
        for each in containers
    ]
    conditions = [{"type": "Ready", "status": "True"}]
    return {
        "metadata": metadata,
        "spec": usual | {"containers": [{"name": each} for each in containers]} | spec,
        "status": {"phase": "Running", "conditions": conditions, "containerStatuses": statuses},
    }


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.002)
    return met


def be_patient(monkeypatch):
    """For a test that waits for something which does come, however busy the machine is."""
    for limit in LIMITS:
        monkeypatch.setattr(f"agonize.faults.{limit}", 20)


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """Every wait gives up at its first look."""
    for limit in LIMITS:
        monkeypatch.setattr(f"agonize.faults.{limit}", 0)
    monkeypatch.setattr("agonize.faults.base._LOOK_EVERY", 0.002)
    monkeypatch.setattr("agonize.faults.players._EVERY", 0.002)
    with closing(Recorder(None, tmp_path / "history.jsonl", Header(FORMAT, "test", 0), checks=())) as recorder:
        made = Rig(recorder, tmp_path)
        monkeypatch.setattr("agonize.cluster.undo.Kube", lambda kubeconfig: made.api)
        yield made
        made.end_the_test()
