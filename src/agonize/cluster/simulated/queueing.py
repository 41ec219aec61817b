"""Has the API server take a test's writes to Agones's objects a few at a time.

Its watch cache is fed by one goroutine, which gets no more of a busy processor than any one request does. With a
hundred writes under way the cache falls behind, Agones works from stale objects, and its conflicts keep the cache
behind. Ten writes a core keep the processors just as busy, and the rest wait in a queue that costs nothing.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agonize.cluster.kube import GAME_SERVERS, ApiError, Json, Kube, Resource

_GROUP = "flowcontrol.apiserver.k8s.io/v1"
_LEVELS = Resource(_GROUP, "PriorityLevelConfiguration", "prioritylevelconfigurations")
_SCHEMAS = Resource(_GROUP, "FlowSchema", "flowschemas")
_WRITES_A_CORE = 10
# By default the API server has 600 seats, and divides them by 245 shares.
_SEATS_A_SHARE = 600 / 245
# After the schemas of Kubernetes's own programs, and before the one for all service accounts.
_PRECEDENCE = 8000


@contextmanager
def queued_writes(kube: Kube, namespace: str, cores: int, labels: dict[str, str]) -> Iterator[None]:
    metadata = {"name": namespace, "labels": labels}
    try:
        kube.create(_LEVELS.path(), _LEVELS.manifest(metadata=metadata, spec=_level(cores)))
        kube.create(_SCHEMAS.path(), _SCHEMAS.manifest(metadata=metadata, spec=_schema(namespace)))
        yield
    finally:
        with suppress(ApiError):  # the next run deletes what this leaves
            for kind in (_SCHEMAS, _LEVELS):
                kube.delete(kind.path("", namespace))


def delete_queues(kube: Kube, selector: str) -> None:
    for kind in (_SCHEMAS, _LEVELS):
        kube.delete(kind.path(), labelSelector=selector)


def _level(cores: int) -> Json:
    limits = {
        "nominalConcurrencyShares": math.ceil(cores * _WRITES_A_CORE / _SEATS_A_SHARE),
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Queue", "queuing": {"queues": 16, "handSize": 1, "queueLengthLimit": 10_000}},
    }
    return {"type": "Limited", "limited": limits}


def _schema(namespace: str) -> Json:
    writes = {
        "verbs": ["create", "update", "patch", "delete"],
        "apiGroups": [GAME_SERVERS.api_version.partition("/")[0]],
        "resources": ["*"],
        "namespaces": [namespace],
    }
    accounts = {"kind": "Group", "group": {"name": "system:serviceaccounts"}}
    return {
        "priorityLevelConfiguration": {"name": namespace},
        "matchingPrecedence": _PRECEDENCE,
        "distinguisherMethod": {"type": "ByUser"},  # so that an allocation does not wait behind the controller
        "rules": [{"subjects": [accounts], "resourceRules": [writes]}],
    }
