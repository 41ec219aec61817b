"""The namespaces that tests run in."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from agonize.cluster.kube import (
    CONFIG_MAPS,
    DISRUPTION_BUDGETS,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAME_SERVER_SETS,
    GAME_SERVERS,
    NAMESPACES,
    ROLE_BINDINGS,
    SECRETS,
    SERVICE_ACCOUNTS,
    ApiError,
    Json,
    Kube,
    unless_missing,
)
from agonize.cluster.provider import RUN_LABEL, Cluster
from agonize.install.rendering import Rendering
from agonize.record.tap.container import GAME_CODE
from agonize.shipped import FIXTURES

_TEST_LABEL = "agonize.dev/test"
_IDLE = {"spec": {"sync": {"type": "FixedInterval", "fixedInterval": {"seconds": 86400}}}}
_DELETED_AT_ONCE = 200
_RESOURCES = {each.kind: each for each in (SERVICE_ACCOUNTS, ROLE_BINDINGS, DISRUPTION_BUDGETS)}


def namespace_name(test: str) -> str:
    words = re.sub(r"[^a-z0-9]+", "-", test.lower().removeprefix("test_"))[:40].strip("-")
    return f"{words or 'test'}-{secrets.token_hex(3)}"


def ensure_namespaces(kube: Kube, names: set[str]) -> None:
    for name in names - {each["metadata"]["name"] for each in kube.items(NAMESPACES.path())}:
        kube.create(NAMESPACES.path(), NAMESPACES.manifest(metadata={"name": name}))


def create_namespace(kube: Kube, name: str, cluster: Cluster, rendering: Rendering) -> None:
    """A namespace with the game's code, and exactly what the chart gives to a namespace for games."""
    labels = {_TEST_LABEL: "true", RUN_LABEL: cluster.folder.name}
    kube.create(NAMESPACES.path(), NAMESPACES.manifest(metadata={"name": name, "labels": labels}))
    for original in rendering.game_objects:
        kube.create(_RESOURCES[original["kind"]].path(name), _moved(original, rendering.game_namespace, name))
        for secret in original.get("imagePullSecrets", ()):
            _copy_secret(kube, secret["name"], rendering.game_namespace, name)
    code = {file: (FIXTURES / "game" / file).read_text(encoding="utf-8") for file in ("game.py", "tap.py")}
    kube.create(CONFIG_MAPS.path(name), CONFIG_MAPS.manifest(metadata={"name": GAME_CODE}, data=code, immutable=True))


@contextmanager
def probe_namespace(kube: Kube, cluster: Cluster, rendering: Rendering) -> Iterator[str]:
    """Where a GameServer may be tried. If that fails, the namespace goes with the rest of the run."""
    if cluster.owned:
        yield rendering.game_namespace
        return
    name = namespace_name("agonize-probe")
    create_namespace(kube, name, cluster, rendering)
    yield name
    delete_agones_objects(kube, name)
    delete_namespace(kube, name)


def delete_agones_objects(kube: Kube, name: str) -> None:
    """Sooner than deleting the namespace would, which starts only after five seconds."""
    # Agones stops the autoscalers of all other namespaces if one is deleted while its next sync is queued.
    # So these fall idle now, and go with the namespace.
    for autoscaler in kube.items(FLEET_AUTOSCALERS.path(name)):
        try:
            kube.patch(FLEET_AUTOSCALERS.path(name, autoscaler["metadata"]["name"]), _IDLE)
        except ApiError as error:
            if not error.refused:  # as is any edit of one whose Schedule has ended
                raise
    for resource in (FLEETS, GAME_SERVER_SETS):
        kube.delete(resource.path(name))
    # Thousands would outlast one request. The garbage collector takes the rest of those in sets.
    if len(kube.delete(GAME_SERVERS.path(name), limit=_DELETED_AT_ONCE).get("items", ())) == _DELETED_AT_ONCE:
        kube.delete(GAME_SERVERS.path(name), labelSelector="!agones.dev/gameserverset")


def delete_namespace(kube: Kube, name: str) -> None:
    kube.delete(NAMESPACES.path("", name))


def delete_earlier_namespaces(kube: Kube, cluster: Cluster) -> None:
    """Those of runs that were killed, or that kept a failure. A colleague's run has another label."""
    for namespace in kube.items(NAMESPACES.path(), labelSelector=f"{_TEST_LABEL},{RUN_LABEL}={cluster.folder.name}"):
        if namespace["status"]["phase"] == "Active":
            delete_agones_objects(kube, namespace["metadata"]["name"])
            delete_namespace(kube, namespace["metadata"]["name"])


def _copy_secret(kube: Kube, name: str, old: str, new: str) -> None:
    found = None
    with unless_missing():  # Kubernetes, too, goes on without it
        found = kube.get(SECRETS.path(old, name))
    if found:
        copy = SECRETS.manifest(metadata={"name": name}, type=found["type"], data=found["data"])
        kube.create(SECRETS.path(new), copy)


def _moved(original: Json, old: str, new: str) -> Json:
    def subject(each: Json) -> Json:
        name = each["name"].replace(f"system:serviceaccount:{old}:", f"system:serviceaccount:{new}:")
        return each | {"name": name} | ({"namespace": new} if each.get("namespace") == old else {})

    moved = original | {"metadata": original["metadata"] | {"namespace": new}}
    if "subjects" in original:
        moved["subjects"] = list(map(subject, original["subjects"]))
    return moved
