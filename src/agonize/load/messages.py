"""What the harness and Locust's processes tell each other, as lines of JSON."""

from typing import Any

from msgspec import Struct

from agonize.cluster.endpoint import Endpoint

# Stands for an operation's id in a request's body. It has the length of every id, as protobuf needs.
PLACEHOLDER = "load000-000000000000"
# As upstream's load test has it.
DEADLINE = 15.0


class WorkerSetup(Struct, frozen=True):
    """The first line. Each later one is a list of orders."""

    endpoint: Endpoint
    body: bytes
    # For each worker: the most that it may have, and how many it opens beforehand.
    connections: int
    warm_connections: int


class Order(Struct, array_like=True, gc=False):
    operation: str
    due: float  # Unix time, as are those of a report


class RequestReport(Struct, array_like=True, gc=False):
    """Locust answers with lists of these. The first is empty, and says that every worker is ready."""

    operation: str
    sent: float
    answered: float
    paused: float
    code: str
    status: dict[str, Any]
    message: str
