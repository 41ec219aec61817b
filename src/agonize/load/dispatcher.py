"""Has Locust send the requests of one load, and puts each in the history."""

import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from agonize.cluster.endpoint import Endpoint
from agonize.cluster.kube import ALLOCATIONS, Json
from agonize.history.events import Completed, Invoked, Target
from agonize.load.arrivals import Arrivals
from agonize.load.generator import Crew, Generator
from agonize.load.messages import DEADLINE, PLACEHOLDER, Order, RequestReport, WorkerSetup
from agonize.record.recorder import Recorder
from agonize.scenario.allocation import body_for, stamped
from agonize.scenario.allocator.replies import AllocationReply

# A request is recorded up to this long before it is due, so that it precedes its effects in the history.
LEAD = 1.0
# The first ones are due as soon as they can have been recorded.
_LEAD_IN, _LEAD_IN_A_REQUEST = 0.2, 0.001
_TICK = 0.1
_LOT = 2000
_MOST_WARMED = 200
_START_LIMIT = 120.0
# After a request's deadline, how long its report may take.
_REPORT_LIMIT = 45.0


class Dispatcher:
    """`trouble` says why the load did not run as planned, if it did not."""

    def __init__(self, recorder: Recorder, namespace: str, number: int, spec: Json, room: Callable[[], float]) -> None:
        self.prefix = f"load{number}-"
        self.trouble: str | None = None
        self.ordered = 0
        self.generator: Generator | None = None
        self._recorder, self._namespace, self._room = recorder, namespace, room
        self._spec = stamped(spec, PLACEHOLDER)
        self._request = msgspec.json.encode(self._spec)
        self._unanswered: dict[str, float] = {}  # when each is due, oldest first
        self._ready, self._stopping, self._over = threading.Event(), threading.Event(), threading.Event()
        self._epoch = time.time() - recorder.now()
        self._threads: list[threading.Thread] = []

    @property
    def over(self) -> bool:
        return self._over.is_set()

    def start(
        self, endpoint: Endpoint, arrivals: Arrivals, chance: random.Random, crew: Crew, connections: int, logs: Path
    ) -> None:
        """Returns as the first request is ordered."""
        # Enough for a second of the peak, so that a spike's latency is not that of its handshakes.
        warm = min(math.ceil(arrivals.peak_rate / (crew.local + crew.remote)), connections, _MOST_WARMED)
        body = body_for(endpoint.route, self._namespace, self._spec)
        setup, times = WorkerSetup(endpoint, body, connections, warm), arrivals.times(chance)
        lead_in = min(LEAD, _LEAD_IN + arrivals.peak_rate * _LEAD_IN_A_REQUEST)
        generator = self.generator = Generator(crew, setup, logs, self.prefix.rstrip("-"))
        for work in (lambda: self._collect(generator), lambda: self._feed(generator, times, endpoint.route, lead_in)):
            self._threads.append(self._recorder.in_background("The load", work))
        self._threads.append(self._recorder.in_background("The load", lambda: self._supervise(generator)))
        self._ready.wait()

    def wait(self, timeout: float) -> bool:
        return self._over.wait(timeout)

    def stop(self) -> None:
        """Order no more. What has been ordered is still sent."""
        self._stopping.set()

    def close(self) -> None:
        self._end("the test ended first")
        for thread in self._threads:
            thread.join()

    def _feed(self, generator: Generator, times: Iterator[float], route: str, lead_in: float) -> None:
        self._ready.wait()
        start, target = self._recorder.now() + lead_in, Target(ALLOCATIONS.kind, self._namespace)
        upcoming = next(times, None)
        while upcoming is not None and not self._stopping.is_set():
            orders: list[Order] = []
            with self._recorder.changed:
                horizon = self._recorder.now() + LEAD
                # In bounded lots, so that a rate beyond this machine cannot keep the watches from the lock.
                while upcoming is not None and start + upcoming < horizon and len(orders) < _LOT and not self.over:
                    if len(self._unanswered) >= self._room():
                        upcoming = next(times, None)
                        continue
                    self.ordered += 1
                    operation = f"{self.prefix}{self.ordered:0{len(PLACEHOLDER) - len(self.prefix)}}"
                    due = self._unanswered[operation] = round(start + upcoming, 6)
                    spec = msgspec.json.decode(self._request.replace(PLACEHOLDER.encode(), operation.encode()))
                    self._recorder.record(Invoked(operation, "allocate", target, spec, due, route))
                    orders.append(Order(operation, self._epoch + due))
                    upcoming = next(times, None)
            if orders:
                generator.order(orders)
            self._stopping.wait(_TICK if len(orders) < _LOT else 0.001)
        self._stopping.set()

    def _collect(self, generator: Generator) -> None:
        for reports in generator.reports():
            self._ready.set()
            with self._recorder.changed:
                for report in reports:
                    if self._unanswered.pop(report.operation, None) is not None:
                        self._recorder.record(self._completion(report))

    def _supervise(self, generator: Generator) -> None:
        began = self._recorder.now()
        while not self._over.wait(_TICK):
            with self._recorder.changed:
                now, oldest = self._recorder.now(), next(iter(self._unanswered.values()), None)
                finished = oldest is None and self._stopping.is_set()
            if finished:
                self._end(None)
            elif casualty := generator.casualty():
                self._end(f"Locust's {casualty}")
            elif not self._ready.is_set() and now - began > _START_LIMIT:
                self._end(f"Locust's workers were not all ready within {_START_LIMIT:g} s")
            elif oldest is not None and now - oldest > DEADLINE + _REPORT_LIMIT:
                self._end(
                    f"a request was not reported {now - oldest:.0f} s after it was due: a worker is lost or behind"
                )

    def _end(self, trouble: str | None) -> None:
        with self._recorder.changed:
            if not self.over:
                self.trouble = trouble
                for operation in self._unanswered:
                    self._recorder.record(Completed(operation, "unknown", error="the load ended with no report of it"))
                self._unanswered.clear()
            for event in (self._over, self._stopping, self._ready):
                event.set()
            if self.generator:
                self.generator.close()

    def _completion(self, report: RequestReport) -> Completed:
        outcome = AllocationReply(report.code, report.status, report.message).outcome
        result = report.status if outcome == "ok" else report.status | {"code": report.code}
        times = (round(each, 6) for each in (report.sent - self._epoch, report.answered - self._epoch, report.paused))
        return Completed(report.operation, outcome, result, report.message, *times)
