"""The part of a rehearsal that is measured, the outages of Agones in it, and the sentences that all share."""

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
from agonize.measure.allocations import ServiceMeter
from agonize.measure.figures import Figures, as_measurements
from agonize.rehearse.studio_fleet import StudioFleet
from agonize.report.terminal import every
from agonize.report.words import counted, short_number

_NAMED = 3
EVERY = 0.5
PATIENCE = 3.0  # a slower try has failed
_DETOUR = re.compile(r'^Internal error occurred: |failed to call webhook: Post "[^"]*": ')
_THREADS = 64  # enough for every try to hang until its request times out


class MeasuredPeriod:
    """It measures from now until `end`, and counts the matches lost since the last one that was published."""

    def __init__(self, studio: StudioFleet) -> None:
        self.figures: Figures = {}
        self._studio, self._recorder = studio, studio.workspace.recorder
        self._listening = studio.workspace.activities.enter_context(ExitStack())
        self._lost: list[str] = []
        with self._recorder.changed:
            self.start = self._end = self._recorder.now()
            self.meter = ServiceMeter(self.start, studio.servers())
            self._listening.enter_context(self._recorder.listening(self.meter.observe))

    @property
    def seconds(self) -> float:
        return self._recorder.now() - self.start

    def end(self) -> None:
        self._recorder.catch_up()
        with self._recorder.changed:
            self._listening.close()
            self._lost = self._studio.matches.lost_since(self._studio.accounted_until)
            self._end = self._recorder.now()
            self.figures = self.meter.figures(self._end) | {"lost": len(self._lost)}
            self.figures["failed_servers"] = len(self._studio.failures())

    def publish(self, name: str, *sentences: str) -> Figures:
        findings, self._studio.accounted_until = self._studio.workspace.findings, self._end
        findings.answers += filter(None, sentences)
        added = as_measurements(name, self.figures)
        names = {each["name"] for each in added}
        findings.measurements[:] = [*(each for each in findings.measurements if each["name"] not in names), *added]
        return self.figures

    def requests_in_words(self) -> str:
        requests, refused = self.meter.endings.total(), int(self.figures["refused"])
        if not refused:
            return f"No request was refused, of {requests}." if requests else "No request was sent."
        errors = self.meter.endings["error"] + self.meter.endings["unknown"]
        how = f", {errors} of them with an error or no answer" * bool(errors)
        return f"{refused} of {counted(requests, 'request')} ({self.figures['failure_rate']:.0f}%) got no server{how}."

    def buffer_in_words(self) -> str:
        if lowest := int(self.figures["lowest_ready"]):
            return f"The Fleet never had fewer than {counted(lowest, 'Ready server')}."
        return f"The Fleet fell to 0 Ready servers, and had none for {seconds(self.figures['empty_buffer'])}."

    def percentiles_in_words(self, prefix: str, sentence: str) -> str:
        times = [seconds(self.figures[name]) for name in (f"{prefix}p50", f"{prefix}p99") if name in self.figures]
        return sentence.format(*times) if times else ""

    def idleness_in_words(self, took: float) -> str:
        idle = self.figures["idle_server_hours"]
        average = f"{short_number(round(idle * 3600 / took, 1))} at a time on average"
        return f"Ready servers stood idle for {short_number(idle)} server-hours in {seconds(took)}: {average}."

    def losses_in_words(self) -> str:
        if not (lost := self._lost):
            return "No match was lost."
        more = f" and {len(lost) - _NAMED} more" * (len(lost) > _NAMED)
        subject = "1 match was" if len(lost) == 1 else f"{len(lost)} matches were"
        return f"{subject} lost, on {', '.join(lost[:_NAMED])}{more}."


def seconds(value: float) -> str:
    return f"{value:.0f} s" if value >= 10 else f"{short_number(round(value, 1 if value >= 1 else 2))} s"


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
