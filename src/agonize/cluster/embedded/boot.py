"""What `init.py` is told about a machine."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from agonize.cluster.embedded.layout import LOGS, Node

Words = list[str | Path]


class Service(Struct):
    name: str
    command: Words
    needs: list[Path] = []  # files that must exist first
    inherits: list[int] = []  # open descriptors


class BootPlan(Struct):
    name: str
    cgroups: list[Path]
    env: dict[str, str]
    setup: list[Words]
    services: list[Service]
    # A pipe whose closing ends the machine, unless the file exists by then.
    lifeline: tuple[int, Path] | None = None
    logs: Path = LOGS


def mount(*arguments: str | Path) -> Words:
    # Without --no-mtab, mount writes to the host's /run.
    return ["mount", "--no-mtab", *arguments]


def ip(arguments: str) -> Words:
    return ["ip", *arguments.split()]


def pod_routes(nodes: Iterable[Node]) -> list[Words]:
    return [ip(f"route add {node.pod_network} via {node.address}") for node in nodes]
