"""Values that the installed CRDs allow, or only just do not."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from agonize.cluster.kube import ApiError, Json, Kube, Resource
from agonize.fuzz.draw.chance import NAMES, SMALL, Chance

_DEFINITIONS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
_MOST_ITEMS = 3


@dataclass(frozen=True)
class Schema:
    """A part of an OpenAPI schema. One that the CRD does not describe is empty, and limits nothing."""

    rules: Json
    path: str = ""

    def at(self, path: str) -> "Schema":
        """`*` stands for the items of an array and the values of a map."""
        rules = self.rules
        for name in path.split("."):
            inner = rules.get("items") or rules.get("additionalProperties")
            part = inner if name == "*" else rules.get("properties", {}).get(name)
            rules = part if isinstance(part, dict) else {}
        return Schema(rules, f"{self.path}.{path}")

    @property
    def choices(self) -> list[Any]:
        return list(self.rules.get("enum", ()))

    def value(self, chance: Chance) -> Any:
        if self.choices:
            return chance.among(self.path, self.choices)
        if self.rules.get("x-kubernetes-int-or-string"):
            return amount_or_share(chance, self.path)
        match self.rules.get("type"):
            case "integer" | "number":
                return self.number(chance)
            case "boolean":
                return chance.of((True, False))
            case "string":
                return chance.name(self.path)
            case "array":
                return [self.at("*").value(chance) for _ in range(self.length(chance))]
        if "additionalProperties" in self.rules:
            return {name: self.at("*").value(chance) for name in chance.some_of(NAMES)}
        return self.fields(chance)

    def fields(self, chance: Chance, but: Collection[str] = ()) -> Json:
        """The required ones, and some of the rest. That is how a new release's fields are tried."""
        names = (name for name in self.rules.get("properties", {}) if name not in but)
        required = self.rules.get("required", ())
        wanted = [name for name in names if name in required or chance.sometimes(f"{self.path}.{name}")]
        return {name: self.at(name).value(chance) for name in wanted}

    def number(self, chance: Chance) -> int:
        """With no maximum it stays small, since it may be a number of servers."""
        least, most = self.rules.get("minimum"), self.rules.get("maximum")
        bounds = [each for each in (least, most) if each is not None]
        if bounds and chance.seldom(f"{self.path} at its bounds"):
            bound = chance.of(bounds)
            return int(bound + (1 if bound == most else -1) * chance.one_in(8))
        small = max(chance.small(self.path), least or 0)
        return int(small if most is None else min(small, most))

    def length(self, chance: Chance) -> int:
        least = self.rules.get("minItems", SMALL[0])
        return chance.between(least, max(least, min(self.rules.get("maxItems", _MOST_ITEMS), _MOST_ITEMS)))


def amount_or_share(chance: Chance, topic: str) -> int | str:
    if chance.sometimes(f"{topic} in percent"):
        return f"{chance.among(f'{topic} percent', (1, 25, 50, 75, 99))}%"
    return chance.small(topic) or 1


def installed_schema(kube: Kube, resource: Resource) -> Schema:
    """That of its spec."""
    group, _, version = resource.api_version.partition("/")
    try:
        versions = kube.get(_DEFINITIONS.path("", f"{resource.plural}.{group}"))["spec"]["versions"]
    except ApiError as error:
        if not error.refused:  # a login may be allowed to use Agones's objects, and not to read their definitions
            raise
        return Schema({}, resource.kind)
    rules = next(each["schema"]["openAPIV3Schema"] for each in versions if each["name"] == version)
    return Schema(rules, resource.kind).at("spec")
