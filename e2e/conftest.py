import hashlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from agonize import Refused

ROUTES = {"kubernetes": [], "grpc": [pytest.mark.needs("allocator", "grpc")], "rest": [pytest.mark.needs("allocator")]}


@pytest.fixture(
    params=[
        pytest.param(route, marks=[*needs, pytest.mark.gates(ProcessorAllocator=on)], id=route + "-processor" * on)
        for on in (False, True)
        for route, needs in ROUTES.items()
    ]
)
def route(request):
    """Every way to ask for a server."""
    return request.param


@pytest.fixture
def podless_fleet(agones):
    """Makes a Fleet of development servers, which are Ready at once and can be allocated."""
    return lambda replicas=0, **options: agones.fleet(replicas=replicas, development="127.0.0.77", **options)


@pytest.fixture
def idle_fleet(agones):
    """Its Pods are never scheduled, so it has replicas of which none is Ready."""
    return agones.fleet(replicas=0, pod={"nodeSelector": {"agonize.dev/nowhere": "true"}})


@pytest.fixture
def refuses():
    """Tries each case, which comes with a pattern for its complaint, and then names all that were not so refused."""

    def flaw(attempt, case, complaint):
        try:
            attempt(case)
        except Refused as refusal:
            return None if re.search(complaint, str(refusal)) else f"{case} got no {complaint!r}, but: {refusal}"
        return f"{case} was accepted"

    def check(attempt, cases):
        if flaws := [each for case, complaint in cases if (each := flaw(attempt, case, complaint))]:
            raise AssertionError("\n  ".join(["Not refused as they should be:", *flaws]))

    return check


@pytest.fixture
def port_pool(agones):
    return lambda name: PortPool(agones, name)


class PortPool:
    """A range of host ports that belongs to one scenario."""

    def __init__(self, agones, name):
        if name not in agones.port_ranges:
            pytest.skip("it would use up a port range that agonize did not make")
        first, last = agones.port_ranges[name]
        self._agones, self._name, self.numbers = agones, name, set(range(first, last + 1))

    def ports(self, count, **fields):
        return [{"name": f"p{each}", "range": self._name, **fields} for each in range(count)]

    def draw(self, count, **fields):
        """Return a server that holds so many ports and has no Pod, and their numbers."""
        # Agones syncs a Starting server again at once. If its cache is behind, it draws again and frees the wrong
        # ports. A server whose Pod is refused is synced no further.
        without_a_volume = {"volumeMounts": [{"name": "missing", "mountPath": "/game"}]}
        server = self._agones.server(ports=self.ports(count, **fields), container=without_a_volume).becomes("Error")
        return server, {each["hostPort"] for each in server.manifest["spec"]["ports"]}


@pytest.fixture
def lobby(agones, route):
    return Lobby(agones, route)


class Lobby:
    """Development servers, which cost no Pod, and tables of requests for them.

    The allocator pauses for 500 ms between batches, so the requests of a table go at once. No two may want one server.
    """

    def __init__(self, agones, route):
        self._agones, self._route = agones, route
        # The allocator service and the processor had none before.
        self.has_expressions = tuple(map(int, agones.version.split(".")[:2])) >= (1, 59)

    def open(self, options_by_name):
        """Return the servers by name, once the allocator knows them all.

        Each has its name as the label `name`. The option `node` names the node that it shares with others.
        """
        servers = at_once(lambda name: self._server(name, **options_by_name[name]), options_by_name)
        self.catch_up()
        return servers

    def catch_up(self):
        """The allocator learns of changes in order, so once it hands out a new server it knows all earlier ones."""
        self._agones.allocate(self._agones.server(development="127.0.0.2").ready(), route=self._route)

    def answers(self, specs):
        """Ask once with each spec, and return the answers by the same names."""
        return at_once(lambda case: self._agones.try_allocate(spec=specs[case], route=self._route), specs)

    def expect(self, *tables):
        """Each case is a spec, and the name of the server that it must get or None if it must get none.

        The tables go in turn, and a wrong answer in one does not hide those in the next.
        """
        wrong = [line for cases in tables for line in self._wrong_answers(cases)]
        if wrong:
            raise AssertionError("\n  ".join([f"Wrong answers by the route {self._route}:", *wrong]))

    def _wrong_answers(self, cases):
        got = at_once(lambda case: self._outcome(*cases[case]), cases)
        wanted = {case: name or "UnAllocated" for case, (_, name) in cases.items()}
        return [f"{case}: got {got[case]}, not {wanted[case]}" for case in cases if got[case] != wanted[case]]

    def _outcome(self, spec, expected):
        # Another replica may not have caught up, so a request that should get a server may try again.
        ask = self._agones.allocate if expected else self._agones.try_allocate
        try:
            answer = ask(spec=spec, route=self._route)
        except Refused as refusal:
            return str(refusal).partition(", and there are")[0]
        return answer.server.name if answer.allocated else answer.state

    def _server(self, name, node="main", labels=None, **options):
        # A development server's node is its address. Agones counts it across namespaces, so no other test may have it.
        octets = hashlib.sha256(f"{self._agones.namespace}/{node}".encode()).digest()[:3]
        place = {"development": "127.{}.{}.{}".format(*octets), "annotations": {"agonize.dev/own-node": node}}
        return self._agones.server(name, labels={"name": name} | (labels or {}), **place, **options).ready()


def at_once(work, names):
    threads = ThreadPoolExecutor(len(names))
    try:
        return dict(zip(names, threads.map(work, names), strict=True))
    finally:
        threads.shutdown(wait=False)  # a time limit must not wait for them
