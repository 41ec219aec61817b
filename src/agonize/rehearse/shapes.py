"""The fields of manifests that a rehearsal reads or changes. Agones and Kubernetes judge all the rest."""

from types import GenericAlias
from typing import Any

import msgspec
from msgspec import Struct

from agonize.checks.allocation.messages import Request
from agonize.cluster.kube import Json
from agonize.errors import BadInput
from agonize.history.objects import Counter, SpecPort, ValueList
from agonize.rehearse.documents import Document


def _mapping(*required: str, **types: Any) -> Any:
    """The type of a mapping with these fields. It may have others too."""
    fields = [(name, kind) if name in required else (name, kind, None) for name, kind in types.items()]
    return msgspec.defstruct("Shape", fields, kw_only=True)


_METADATA = _mapping(labels=dict, annotations=dict)
_CONTAINERS = GenericAlias(list, _mapping(name=str, image=str, volumeMounts=list[Json], securityContext=dict))
_POD = _mapping(
    containers=_CONTAINERS,
    initContainers=_CONTAINERS,
    volumes=list[Json],
    tolerations=list[Json],
    affinity=dict,
    serviceAccountName=str,
    serviceAccount=str,
    securityContext=dict,
)
_SERVER = _mapping(
    container=str,
    ports=list[SpecPort],
    counters=dict[str, Counter],
    lists=dict[str, ValueList],
    template=_mapping(metadata=_METADATA, spec=_POD),
)
_FLEET = _mapping(
    "template", template=_mapping(metadata=_METADATA, spec=_SERVER), replicas=int, strategy=_mapping(rollingUpdate=dict)
)


class _Sizes(Struct, rename="camel"):
    key: str = ""
    buffer_size: int | str = 0
    min_replicas: int = 0
    max_replicas: int = 0
    min_capacity: int = 0
    max_capacity: int = 0


class _Schedule(Struct):
    policy: "_Policy | None" = None


class _Policy(Struct):
    chain: list["_Policy"] = []
    schedule: _Schedule | None = None
    buffer: _Sizes | None = None
    counter: _Sizes | None = None
    values: _Sizes | None = msgspec.field(default=None, name="list")


_AUTOSCALER = _mapping("fleetName", "policy", fleetName=str, policy=_Policy)
_SHAPES = {
    "Fleet": _mapping("spec", metadata=_METADATA, spec=_FLEET),
    "FleetAutoscaler": _mapping("spec", metadata=_METADATA, spec=_AUTOSCALER),
    "GameServerAllocation": _mapping(metadata=_METADATA, spec=Request),
    "ResourceQuota": _mapping("spec", metadata=_METADATA, spec=_mapping(hard=dict[str, str | float])),
    "Secret": _mapping(metadata=_METADATA, data=dict[str, str], stringData=dict[str, str]),
}


def require_shape(document: Document) -> None:
    try:
        msgspec.convert(document.body, _SHAPES.get(document.kind) or _mapping(metadata=_METADATA))
    except msgspec.ValidationError as error:
        raise BadInput(f"{document.place}: {document} is wrong: {str(error).replace('$.', '')}.") from None
