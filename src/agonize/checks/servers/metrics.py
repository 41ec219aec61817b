"""Agones's metrics tell the truth."""

from agonize.checks.base import Check
from agonize.checks.evidence import Evidence
from agonize.checks.servers.differences import first_few
from agonize.history.events import Event, MetricsRead
from agonize.model.metrics import ALLOCATIONS, Figure, Series, TrueMetrics
from agonize.model.quiet import PATIENCE

# A gauge that lost a race is put right at the next resync, which may itself be late.
METRICS_PATIENCE = PATIENCE + 10


class MetricsTrue(Check):
    """Only a later reading can show that a wrong figure has lasted, so time alone decides nothing here."""

    name = "metrics-true"
    promise = (
        "At rest, Agones's gauges match its objects, and those of a deleted Fleet or autoscaler are gone. "
        "Its counters count nothing that did not happen."
    )
    observes = (MetricsRead,)
    consults = (TrueMetrics,)

    def __init__(self) -> None:
        # For each role: the first reading in which each series was wrong, if it has been so ever since.
        self._wrong: dict[str, dict[Series, tuple[MetricsRead, Figure]]] = {}
        self._right: dict[str, set[tuple[Series, float | None]]] = {}  # so that a repeated reading counts once
        self._leftovers: set[str] = set()

    def observe(self, event: Event) -> None:
        if not isinstance(event, MetricsRead):
            return
        model, role = self.view[TrueMetrics], event.role
        if not model.counts:
            self.not_judged("the counters, as the history or Agones may have missed a change")
        figures = model.figures(event)
        right = {(each.series, each.value) for each in figures if each.expected.allows(each.value)}
        for _ in right - self._right.get(role, set()):
            self.judged()
        self._right[role] = right
        earlier, wrong = self._wrong.get(role, {}), {}
        for figure in (each for each in figures if (each.series, each.value) not in right):
            first = earlier.get(figure.series, (event, figure))
            changed = self.coverage.heard.get(figure.expected.watch, 0.0) > first[0].asked
            wrong[figure.series] = (event if changed else first[0], figure)
        self._wrong[role] = wrong
        model.reported[role] = blamed = model.reported.get(role, set()) & wrong.keys()
        proved = [each for key, each in wrong.items() if key not in blamed and self._is_proved(*each, event)]
        if proved:
            blamed.update(figure.series for _, figure in proved)
            self._report(proved, event)
        self._note_leftovers(event)

    def finish(self) -> None:
        for role, wrong in self._wrong.items():
            for _ in wrong.keys() - self.view[TrueMetrics].reported[role]:
                self.not_judged("the metrics were not read again after they had had time")

    def _is_proved(self, first: MetricsRead, figure: Figure, now: MetricsRead) -> bool:
        expected = figure.expected
        if not self.coverage.current(expected.watch):
            return False
        if expected.cumulative and (figure.value or 0) > (expected.most or 0):
            return True
        return self.view.quiet.between(first.time, now.asked) > METRICS_PATIENCE

    def _report(self, proved: list[tuple[MetricsRead, Figure]], now: MetricsRead) -> None:
        self.judged()
        first, figure = proved[0]
        source = figure.expected.source
        ref = source.object.ref if source else self.coverage.header.namespace
        flaws = first_few([str(each) for _, each in proved])
        lasting = f", after {now.asked - first.time:.0f} s of quiet" if first is not now else ""
        earlier = Evidence(first.asked, f"The {now.role} was asked for its metrics")
        answer = Evidence(now.time, f"In its answer, {figure}")
        message = f"In the {now.role}'s metrics for {ref}, {flaws}{lasting}."
        self.violated(ref, message, *filter(None, [source]), earlier, answer)

    def _note_leftovers(self, reading: MetricsRead) -> None:
        """The manual says that this counter goes with its Fleet, and 1.59 and 1.60 do not remove it."""
        fleets = {"none", *(each.object.metadata.name for each in self.view.fleets.values())}
        left = {each.labels.get("fleet_name", "none") for each in reading.samples if each.name == ALLOCATIONS} - fleets
        for fleet in sorted(left - self._leftovers):
            self.noticed(f"{ALLOCATIONS} is still reported for the deleted Fleet {fleet}")
        self._leftovers |= left
