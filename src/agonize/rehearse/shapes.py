"""The fields of manifests that a rehearsal reads or changes. Agones and Kubernetes judge all the rest."""

from typing import Any

import msgspec
from msgspec import Struct

from agonize.checks.allocation.messages import Request
from agonize.errors import BadInput
from agonize.history.objects import Counter, SpecPort, ValueList
from agonize.rehearse.documents import Document

Mapping = dict[str, Any]


class _Shape(Struct, rename="camel", frozen=True):
    pass


class _Metadata(_Shape, frozen=True):
    labels: Mapping = {}
    annotations: Mapping = {}


class _Container(_Shape, frozen=True):
    name: str = ""
    image: str = ""
    volume_mounts: list[Mapping] = []
    security_context: Mapping = {}


class _PodSpec(_Shape, frozen=True):
    containers: list[_Container] = []
    init_containers: list[_Container] = []
    volumes: list[Mapping] = []
    tolerations: list[Mapping] = []
    affinity: Mapping = {}
    service_account_name: str = ""
    service_account: str = ""
    security_context: Mapping = {}


class _PodTemplate(_Shape, frozen=True):
    metadata: _Metadata = _Metadata()
    spec: _PodSpec = _PodSpec()


class _ServerSpec(_Shape, frozen=True):
    container: str = ""
    ports: list[SpecPort] = []
    counters: dict[str, Counter] = {}
    lists: dict[str, ValueList] = {}
    template: _PodTemplate = _PodTemplate()


class _ServerTemplate(_Shape, frozen=True):
    metadata: _Metadata = _Metadata()
    spec: _ServerSpec = _ServerSpec()


class _Strategy(_Shape, frozen=True):
    rolling_update: Mapping = {}


class _FleetSpec(_Shape, frozen=True):
    template: _ServerTemplate
    replicas: int = 0
    strategy: _Strategy = _Strategy()


class _Sizes(_Shape, frozen=True):
    key: str = ""
    buffer_size: int | str = 0
    min_replicas: int = 0
    max_replicas: int = 0
    min_capacity: int = 0
    max_capacity: int = 0


class _Schedule(_Shape, frozen=True):
    policy: "_Policy | None" = None


class _Policy(_Shape, frozen=True):
    chain: list["_Policy"] = []
    schedule: _Schedule | None = None
    buffer: _Sizes | None = None
    counter: _Sizes | None = None
    values: _Sizes | None = msgspec.field(default=None, name="list")


class _AutoscalerSpec(_Shape, frozen=True):
    fleet_name: str
    policy: _Policy


class _QuotaSpec(_Shape, frozen=True):
    hard: dict[str, str | float] = {}


class _Object(_Shape, frozen=True, kw_only=True):
    metadata: _Metadata = _Metadata()


class _Fleet(_Object, frozen=True):
    spec: _FleetSpec


class _Autoscaler(_Object, frozen=True):
    spec: _AutoscalerSpec


class _Allocation(_Object, frozen=True):
    spec: Request = Request()


class _Quota(_Object, frozen=True):
    spec: _QuotaSpec


class _Secret(_Object, frozen=True):
    data: dict[str, str] = {}
    string_data: dict[str, str] = {}


_SHAPES = {
    "Fleet": _Fleet,
    "FleetAutoscaler": _Autoscaler,
    "GameServerAllocation": _Allocation,
    "ResourceQuota": _Quota,
    "Secret": _Secret,
}


def require_shape(document: Document) -> None:
    try:
        msgspec.convert(document.body, _SHAPES.get(document.kind, _Object))
    except msgspec.ValidationError as error:
        raise BadInput(f"{document.place}: {document} is wrong: {str(error).replace('$.', '')}.") from None
