"""Which of a studio's documents take part in a rehearsal."""

import base64
import binascii
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import GenericAlias
from typing import Any

import msgspec
from msgspec import Struct

from agonize.cluster.kube import (
    ALLOCATIONS,
    CONFIG_MAPS,
    DISRUPTION_BUDGETS,
    FLEET_AUTOSCALERS,
    FLEETS,
    RESOURCE_QUOTAS,
    SECRETS,
    Json,
    Resource,
)
from agonize.errors import BadInput
from agonize.history import objects
from agonize.history.concealed import CONCEALED
from agonize.history.objects import SpecPort, ValueList
from agonize.history.redact import conceal_environment, names_in
from agonize.model.allocation.messages import Request
from agonize.record.tap.container import GAME_CODE
from agonize.rehearse.documents import Document, read_documents, title_of
from agonize.report.words import counted

LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")
# In the order in which they are applied: a quota must not refuse what the Pods will need.
_SUPPORTING = (CONFIG_MAPS, SECRETS, DISRUPTION_BUDGETS, LIMIT_RANGES, RESOURCE_QUOTAS)
RESOURCES = {each.kind: each for each in (*_SUPPORTING, FLEETS, FLEET_AUTOSCALERS, ALLOCATIONS)}
# A dump of a namespace has these, which belong to the cluster that it came from.
_SYSTEM_NAMES = ("kube-root-ca.crt", GAME_CODE, "agones-gameserver-safe-to-evict-false")
_SYSTEM_SECRETS = ("kubernetes.io/service-account-token", "helm.sh/release.v1")


def _mapping(*required: str, **types: Any) -> Any:
    """The type of a mapping with these fields. It may have others too."""
    fields = [(name, kind) if name in required else (name, kind, None) for name, kind in types.items()]
    return msgspec.defstruct("Shape", fields, kw_only=True)


_METADATA = _mapping(labels=dict, annotations=dict)
_AMOUNTS = dict[str, str | float]
_RESOURCES = _mapping(requests=_AMOUNTS, limits=_AMOUNTS)
_SECURITY = _mapping(seccompProfile=dict, appArmorProfile=dict)
_CONTAINER = _mapping(
    name=str,
    image=str,
    volumeMounts=list[Json],
    volumeDevices=list[Json],
    securityContext=_SECURITY,
    resources=_RESOURCES,
    env=GenericAlias(list, _mapping(valueFrom=dict)),
    envFrom=list[Json],
)
_CONTAINERS = GenericAlias(list, _CONTAINER)
_POD = _mapping(
    containers=_CONTAINERS,
    initContainers=_CONTAINERS,
    volumes=GenericAlias(list, _mapping(projected=_mapping(sources=list[Json]))),
    resources=_RESOURCES,
    tolerations=list[Json],
    affinity=_mapping(podAffinity=dict, podAntiAffinity=dict),
    serviceAccountName=str,
    serviceAccount=str,
    securityContext=_SECURITY,
)
_SERVER = _mapping(
    container=str,
    sdkServer=objects.SdkServer,
    ports=list[SpecPort],
    counters=dict[str, objects.Counter],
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


class _Schedule(Struct, rename="camel"):
    between: dict[str, str] = {}
    active_period: dict[str, str] = {}
    policy: "_Policy | None" = None


class _Policy(Struct):
    chain: list["_Policy"] = []
    schedule: _Schedule | None = None
    buffer: _Sizes | None = None
    counter: _Sizes | None = None
    values: _Sizes | None = msgspec.field(default=None, name="list")


_AUTOSCALER = _mapping("fleetName", "policy", fleetName=str, policy=_Policy)
_LIMITS = _mapping(**dict.fromkeys(("min", "max", "default", "defaultRequest", "maxLimitRequestRatio"), _AMOUNTS))
_ANY_OBJECT = _mapping(metadata=_METADATA)
_SHAPES = {
    "Fleet": _mapping("spec", metadata=_METADATA, spec=_FLEET),
    "FleetAutoscaler": _mapping("spec", metadata=_METADATA, spec=_AUTOSCALER),
    "GameServerAllocation": _mapping(metadata=_METADATA, spec=Request),
    "ResourceQuota": _mapping("spec", metadata=_METADATA, spec=_mapping(hard=_AMOUNTS)),
    "LimitRange": _mapping("spec", metadata=_METADATA, spec=_mapping(limits=GenericAlias(list, _LIMITS))),
    "Secret": _mapping(metadata=_METADATA, data=dict[str, str], stringData=dict[str, str]),
}


def require_shape(document: Document) -> None:
    try:
        msgspec.convert(document.body, _SHAPES.get(document.kind, _ANY_OBJECT))
    except msgspec.ValidationError as error:
        raise BadInput(f"{document.place}: {document} is wrong: {str(error).replace('$.', '')}.") from None


@dataclass(frozen=True)
class Manifests:
    fleet: Document
    autoscalers: list[Document] = field(default_factory=list)
    supporting: list[Document] = field(default_factory=list)  # ConfigMaps, Secrets, budgets, LimitRanges and quotas
    allocation: Document | None = None
    left_out: list[Document] = field(default_factory=list)

    @property
    def template(self) -> Json:
        template: Json = self.fleet.body["spec"]["template"]
        return template

    @property
    def sources(self) -> list[str]:
        """The files that it is from."""
        documents = filter(None, (self.fleet, *self.autoscalers, self.allocation, *self.supporting))
        return list(dict.fromkeys(re.sub(r":\d+$", "", each.place) for each in documents))

    @property
    def limits(self) -> list[Json]:
        """The entries of all its LimitRanges."""
        return [entry for each in self.of_kind(LIMIT_RANGES) for entry in each.body["spec"].get("limits", ())]

    def of_kind(self, resource: Resource) -> list[Document]:
        return [each for each in self.supporting if each.kind == resource.kind]

    def conceal(self) -> None:
        """Keep their Secrets and environment values out of all that this process saves or prints."""
        names = names_in([each.body for each in (self.fleet, *self.autoscalers, *self.supporting)])
        for secret in self.of_kind(SECRETS):
            values = [value.encode() for value in secret.body.get("stringData", {}).values()]
            for value in secret.body.get("data", {}).values():
                try:
                    values.append(base64.b64decode(value.encode()))
                except binascii.Error:  # Kubernetes will refuse it, and may quote it
                    values.append(value.encode())
            CONCEALED.add_secrets(values, names)
        conceal_environment(self.fleet.body)


Files = str | Path | Sequence[str | Path] | Manifests


def read_manifests(files: Files, fleet: str | None = None) -> Manifests:
    if isinstance(files, Manifests):
        return files
    sources = [files] if isinstance(files, str | Path) else files
    return choose(read_documents(sources), " and ".join(map(title_of, sources)), fleet)


def choose(documents: list[Document], title: str, fleet_name: str | None) -> Manifests:
    usable = [each for each in documents if _is_usable(each)]
    fleet = _the_fleet([each for each in usable if each.kind == FLEETS.kind], fleet_name)
    if fleet is None:
        raise BadInput(
            f"There is no Fleet in {title}, {f'only {census(documents)}' if documents else 'which is empty'}."
        )
    usable = [each for each in usable if not is_elsewhere(each, fleet)]
    for each in usable:
        if each is fleet or each.kind != FLEETS.kind:
            require_shape(each)
    allocations = [each for each in usable if each.kind == ALLOCATIONS.kind]
    if len(allocations) > 1:
        raise BadInput(f"A rehearsal takes one GameServerAllocation, and there are more: {_places(allocations)}.")
    autoscalers = [each for each in usable if each.kind == FLEET_AUTOSCALERS.kind]
    autoscalers = [each for each in autoscalers if each.body["spec"]["fleetName"] == fleet.name]
    supporting = [each for resource in _SUPPORTING for each in usable if each.kind == resource.kind]
    taken = set(map(id, [fleet, *autoscalers, *supporting, *allocations]))
    left_out = [each for each in documents if id(each) not in taken]
    return Manifests(fleet, autoscalers, supporting, next(iter(allocations), None), left_out)


def is_elsewhere(document: Document, fleet: Document) -> bool:
    """What names no namespace goes wherever the Fleet does."""
    return len({document.namespace, fleet.namespace} - {""}) > 1


def census(documents: list[Document]) -> str:
    kinds = Counter(map(_kind_in_words, documents))
    return ", ".join(counted(number, kind) + rest for (kind, rest), number in kinds.items())


def require_rollout(old: Manifests, new: Manifests) -> None:
    if old.fleet.name != new.fleet.name:
        raise BadInput(
            f"{old.fleet.place} has {old.fleet}, and {new.fleet.place} has {new.fleet}. "
            "A rollout changes one Fleet, so both need the same name."
        )
    if old.template == new.template:
        raise BadInput(
            f"{old.fleet.place} and {new.fleet.place} give {old.fleet} the same template, so nothing would roll out."
        )


def _is_usable(document: Document) -> bool:
    resource, body = RESOURCES.get(document.kind), document.body
    of_its_cluster = document.name in _SYSTEM_NAMES or body.get("type") in _SYSTEM_SECRETS
    return resource is not None and body.get("apiVersion") == resource.api_version and not of_its_cluster


def _the_fleet(fleets: list[Document], name: str | None) -> Document | None:
    named = [each for each in fleets if name in (None, each.name)]
    if fleets and not named:
        raise BadInput(f"There is no Fleet {name}, only {_places(fleets)}.")
    if len(named) > 1:
        advice = "Choose one with --fleet." if len({each.name for each in named}) > 1 else "Give only one of them."
        raise BadInput(f"A rehearsal takes one Fleet, and there are more: {_places(named)}. {advice}")
    return next(iter(named), None)


def _places(documents: list[Document]) -> str:
    return ", ".join(f"{each.name} ({each.place})".strip() for each in documents[:10]) + ", ..." * (len(documents) > 10)


def _kind_in_words(document: Document) -> tuple[str, str]:
    resource, version = RESOURCES.get(document.kind), document.body.get("apiVersion")
    if not document.kind:
        return "document", " without a kind"
    if resource and version != resource.api_version:
        return document.kind, f" whose apiVersion is not {resource.api_version}"
    if document.kind == FLEET_AUTOSCALERS.kind and isinstance(spec := document.body.get("spec"), dict):
        return document.kind, f" for the Fleet {spec.get('fleetName')}"
    return document.kind, ""
