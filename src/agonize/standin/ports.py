"""Host ports. The scheduler keeps apart any two Pods that get the same number."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from functools import cache

from agonize.standin.objects import Json, planted

DRAWN = ("Dynamic", "Passthrough")


@cache
def ranges() -> dict[str, range]:
    ends = json.loads(os.environ["ADDITIONAL_PORT_RANGES"])
    ends["default"] = (int(os.environ["MIN_PORT"]), int(os.environ["MAX_PORT"]))
    return {name: range(first, last + 1) for name, (first, last) in ends.items()}


def with_numbers(ports: list[Json], others: Iterable[Json]) -> list[Json]:
    taken = {port.get("hostPort") for server in others for port in server["spec"]["ports"]}
    return one_protocol_each(_numbered(port, taken) if port["portPolicy"] in DRAWN else port for port in ports)


def one_protocol_each(ports: Iterable[Json]) -> list[Json]:
    result = []
    for port in ports:
        if port["protocol"] == "TCPUDP":
            result += [port | {"name": f"{port['name']}-{each.lower()}", "protocol": each} for each in ("TCP", "UDP")]
        else:
            result.append(port)
    return result


def published(server: Json) -> list[Json]:
    return [
        {"name": port["name"], "port": port.get("hostPort") or port["containerPort"]}
        for port in server["spec"]["ports"]
    ]


@cache
def _turns(name: str) -> Iterator[int]:
    return itertools.cycle(ranges()[name])


def _numbered(port: Json, taken: set[int]) -> Json:
    turns, numbers = _turns(port["range"]), ranges()[port["range"]]
    number = next((each for each in itertools.islice(turns, len(numbers)) if each not in taken), 0) or next(turns)
    if planted("port-outside-range"):
        number += len(numbers)
    return port | {"hostPort": number, "containerPort": port.get("containerPort") or number}
