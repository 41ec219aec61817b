"""Has the API server turn away a namespace's sidecars with 429, as it does when it is overloaded."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from rig import eventually

from agonize.cluster.kube import GAME_SERVERS, Resource

FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"
PRIORITY_LEVELS = Resource(FLOW_CONTROL, "PriorityLevelConfiguration", "prioritylevelconfigurations")
FLOW_SCHEMAS = Resource(FLOW_CONTROL, "FlowSchema", "flowschemas")


@contextmanager
def sidecars_throttled(agones):
    kube, name = agones._workspace.kube, agones.namespace
    no_share = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    rule = {
        "subjects": [{"kind": "Group", "group": {"name": f"system:serviceaccounts:{name}"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["agones.dev"], "resources": ["*"], "namespaces": [name]}],
    }
    specs = {
        PRIORITY_LEVELS: {"type": "Limited", "limited": no_share},
        FLOW_SCHEMAS: {"priorityLevelConfiguration": {"name": name}, "matchingPrecedence": 2, "rules": [rule]},
    }
    with ExitStack() as undo:
        for kind, spec in specs.items():
            kube.create(kind.path(), kind.manifest(metadata={"name": name}, spec=spec))
            undo.callback(kube.delete, kind.path("", name))
        eventually(lambda: kube.get(FLOW_SCHEMAS.path("", name)).get("status"))
        undo.enter_context(_request_held_open(agones))  # a level with no share still serves one request at a time
        yield


@contextmanager
def _request_held_open(agones):
    client, over = agones._workspace.kube._client, threading.Event()

    def body():
        yield b"{"
        over.wait()

    url = client.configuration.host + GAME_SERVERS.path(agones.namespace, "none")
    account = f"system:serviceaccount:{agones.namespace}:{agones._account}"
    headers = {"Impersonate-User": account, "Content-Type": "application/merge-patch+json"}
    with ThreadPoolExecutor(1) as thread:
        thread.submit(client.rest_client.pool_manager.request, "PATCH", url, body=body(), headers=headers)
        try:
            eventually(lambda: f'"{agones.namespace}"}} 1' in _seats_taken(agones._workspace.kube))
            yield
        finally:
            over.set()


def _seats_taken(kube):
    metrics = kube.read("GET", "/metrics").decode().splitlines()
    return "\n".join(line for line in metrics if line.startswith("apiserver_flowcontrol_current_executing_seats"))
