"""Probing Agones during an upgrade, to learn how long it was down."""

import itertools
import re
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple

from agonize.cluster.kube import ALLOCATIONS, GAME_SERVERS, ApiError, Kube
from agonize.install.readiness import PROBE_LABEL, probe_server
from agonize.report.terminal import every

EVERY = 0.5
PATIENCE = 3.0  # a slower try has failed
_DETOUR = re.compile(r'^Internal error occurred: |failed to call webhook: Post "[^"]*": ')
_THREADS = 64  # enough for every try to hang until its request times out


class Try(NamedTuple):
    began: float
    ended: float
    failure: str  # empty if it worked


def downtime(tries: Sequence[Try]) -> float:
    """Each outage lasts from the start of its first failed try until the next good one ends."""
    total, down_since, counted_until = 0.0, None, 0.0
    for each in sorted(tries):
        if each.failure and down_since is None:
            down_since = max(each.began, counted_until)
        elif not each.failure and down_since is not None:
            counted_until = max(each.ended, down_since)
            total, down_since = total + counted_until - down_since, None
    return total if down_since is None else total + max(each.ended for each in tries) - down_since


class Probe:
    def __init__(self, attempt: Callable[[], str | None]) -> None:
        """`attempt` says why it failed, or raises the API server's error."""
        self.tries: list[Try] = []
        self._attempt = attempt

    def run_once(self) -> None:
        began = time.monotonic()
        try:
            failure = self._attempt()
        except Exception as error:  # its thread would swallow it, and the outage with it
            failure = _DETOUR.sub("", error.message) if isinstance(error, ApiError) else repr(error)
        ended = time.monotonic()
        self.tries.append(Try(began, ended, failure or "it was slow" * (ended - began > PATIENCE)))

    def works_since(self, moment: float) -> bool:
        latest = sorted(self.tries)[-4:]
        return len(latest) == 4 and all(each.began > moment and not each.failure for each in latest)

    def commonest_failure(self) -> str:
        return next(iter(Counter(each.failure for each in self.tries if each.failure).most_common(1)), ("", 0))[0]


class Probes(NamedTuple):
    creating: Probe
    allocating: Probe


@contextmanager
def probing(kube: Kube, namespace: str) -> Iterator[Probes]:
    """Not in the Fleet's namespace, where a quota or a selector could catch the servers that are made."""
    path, numbers, prefix = GAME_SERVERS.path(namespace), itertools.count(), f"probe-{secrets.token_hex(3)}"

    def create() -> str | None:
        name, deadline = f"{prefix}-{next(numbers)}", time.monotonic() + PATIENCE
        kube.create(path, probe_server(name))
        try:
            while kube.get(f"{path}/{name}")["status"]["state"] != "Ready":
                if time.monotonic() > deadline:
                    return "the controller did not start the server"
                time.sleep(0.1)
        finally:
            kube.delete(f"{path}/{name}")
        return None

    def allocate() -> None:
        # That no server is free is an answer too, and this one does not depend on the Fleet.
        kube.create(ALLOCATIONS.path(namespace), ALLOCATIONS.manifest(spec={"selectors": [nothing]}))

    nothing = {"matchLabels": {PROBE_LABEL: prefix}}
    probes = Probes(Probe(create), Probe(allocate))
    try:
        with ExitStack() as running:
            for probe in probes:
                threads = running.enter_context(ThreadPoolExecutor(_THREADS))
                running.enter_context(every(EVERY, partial(threads.submit, probe.run_once)))
            yield probes
    finally:
        with suppress(ApiError):
            kube.delete(path, labelSelector=PROBE_LABEL)
