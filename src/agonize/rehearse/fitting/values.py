"""Settings that overrule whatever, in a studio's Helm values, only its own cluster has."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from agonize.install.build import read_values
from agonize.install.helm_settings import PROGRAM, assignments_in, without_keys
from agonize.rehearse.fitting.quantities import parsed
from agonize.settings import Settings

_DEEPEST = 6
_ANY = None
_NODES, _CERTIFICATES = "this cluster has other nodes", "nothing here issues your certificates"
# A key, the value that needs the studio's cluster, what takes its place, and why.
_RULES = (
    (rf"{PROGRAM}\.(nodeSelector|affinity)", _ANY, "{}", _NODES),
    (rf"{PROGRAM}\.topologySpreadConstraints", _ANY, "null", _NODES),
    (r"agones\.requireDedicatedNodes", "true", "false", _NODES),
    (r"agones\.(createPriorityClass|crds\.install|registerServiceAccounts)", "false", "true", "it is needed"),
    (r"agones\.metrics\.(serviceMonitor\.enabled|stackdriverEnabled)", "true", "false", "nothing here takes metrics"),
    (r"agones\.image\.\w+\.pullPolicy", "always", "IfNotPresent", "images are loaded beforehand"),
    (r"agones\.image\.sdk\.alwaysPull", "true", "false", "images are loaded beforehand"),
    (rf"{PROGRAM}\.(disableSecret|disableSecretCreation|\w+\.disableCaBundle)", "true", "false", _CERTIFICATES),
    (rf"{PROGRAM}\.(generateTLS|generateClientTLS)", "false", "true", _CERTIFICATES),
    (rf"{PROGRAM}\.customCertSecretPath", _ANY, "null", _CERTIFICATES),
    (rf"{PROGRAM}\.(service|http|udp)\.(clusterIP|ipFamilyPolicy|ipFamilies)", _ANY, "null", "the network differs"),
)  # fmt: skip
_REQUEST = re.compile(rf"({PROGRAM}\.resources)\.(requests|limits)\.(?P<name>cpu|memory)")
_MOST_REQUESTED = {"cpu": "100m", "memory": "256Mi"}


def fitted_values(settings: Settings) -> tuple[Settings, list[str]]:
    """With a list of what was overruled. The files stay as they are."""
    given: dict[str, str] = {}
    for file in settings.values:
        with suppress(yaml.YAMLError, RecursionError):  # Helm will say what is wrong with it
            for document in yaml.load_all(read_values(Path(file)), yaml.CSafeLoader):
                given |= _leaves(document)
    given |= assignments_in(settings.set)
    overruled = {key: (value, why) for key, value, why in _overruled(given)}
    sets = [f"{key}={value}" for key, (value, _) in overruled.items()]
    changes = [
        f"Helm values: {key} {'removed' if value in ('null', '{}') else f'is {value}'}, since {why}"
        for key, (value, why) in overruled.items()
    ]
    if sets:
        settings = settings.replace(set=(*without_keys(settings.set, tuple(overruled)), *sets))
    return settings, changes


def _overruled(given: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    has_system_class = given.get("agones.priorityClassName", "").startswith("system-")
    for key, value in given.items():
        for pattern, theirs, ours, why in _RULES:
            found = re.match(rf"{pattern}(?=$|[.\[])", key)
            is_theirs = value.lower() == theirs if theirs else value not in ("", "null", "None", "{}")
            if found and is_theirs and not (has_system_class and "PriorityClass" in key):
                yield found[0], ours, why
        if (found := _REQUEST.fullmatch(key)) and _is_too_large(
            request := f"{found[1]}.requests.{found['name']}", given, value
        ):
            yield request, _MOST_REQUESTED[found["name"]], "this machine is smaller"


def _is_too_large(request: str, given: dict[str, str], limit: str) -> bool:
    with suppress(ValueError, ArithmeticError):  # Kubernetes will refuse it
        return parsed(given.get(request, limit)) > parsed(_MOST_REQUESTED[request.rpartition(".")[2]])
    return False


def _leaves(values: Any, path: tuple[str, ...] = ()) -> dict[str, str]:
    """By their keys, as `--set` would name them. Aliases can make a tree vast, so only Agones's own part is walked."""
    if isinstance(values, dict) and len(path) < _DEEPEST:
        parts = ((str(key), each) for key, each in values.items() if path or key == "agones")
        return {name: leaf for key, each in parts for name, leaf in _leaves(each, (*path, key)).items()}
    return {".".join(path): "some" * bool(values) if isinstance(values, dict | list) else str(values)}
