"""Agones and Kubernetes, put together for one namespace."""

from random import Random

from agones_model.allocator import Allocator
from agones_model.autoscalers import AutoscalerController
from agones_model.fleets import FleetController
from agones_model.metrics import Exporter
from agones_model.servers import Kubelet, ServerController
from agones_model.sets import SetController
from agones_model.store import Store


class Cluster:
    """Each program's cache is up to `lag` seconds behind. `name` keeps its objects apart from another cluster's."""

    def __init__(self, random: Random, lag: float = 0.01, name: str = "a", start: float = 1.0) -> None:
        self.name, self.lag = name, lag
        self.store = store = Store(random, start)
        controller, sidecars, extensions, service = (random.uniform(lag / 10, lag) for _ in range(4))
        self.servers = ServerController(store)
        self.kubelet = Kubelet(store, [f"node-{name}-{number}" for number in (1, 2)], sidecars)
        self.sets = SetController(store, controller)
        self.fleets = FleetController(store, controller)
        self.autoscalers = AutoscalerController(store, controller)
        self.exporter = Exporter(store)
        self.allocators = {"kubernetes": Allocator(store, "extensions", extensions)}
        self.allocators |= dict.fromkeys(("grpc", "rest"), Allocator(store, "allocator", service))
