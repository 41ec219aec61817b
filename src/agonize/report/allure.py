"""What Allure is told: an attempt's steps, and the run's categories and environment."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from agonize.checks.judge import CRASHED
from agonize.history.describe import describe
from agonize.history.events import Completed, Event, FaultBegun, FaultHealed, FaultLanded, Header, Invoked
from agonize.report.summary import WHOLE_RUN, Cause, Result, Summary
from agonize.report.verdict import subject_of, why
from agonize.report.words import counted, one_line

_MOST_OPERATIONS = 200
# A refusal is often what a test wants, so it does not fail its step.
_STATUS_OF_OPERATION = {"ok": "passed", "failed": "skipped", "unknown": "broken"}
# Allure sorts a result into a category by how its message begins, and `message_of` begins each accordingly.
_CATEGORIES = {
    "Known fault of Agones": "Known fault",
    "Quarantined": "Quarantined",
    "Flaky": "Flaky",
    "Agones broke a guarantee": "Agones broke a guarantee",
    "Your own check failed": "Your own check failed",
    "The game's own fault": "The game's own fault",
    "A check crashed": "A check crashed",
    "The environment": "The environment",
    "The test's own failure": "The test's own failure",
}


@dataclass
class AllureStep:
    name: str
    start: float  # Unix time
    stop: float
    status: str = "broken"  # until it is seen to end
    parts: list["AllureStep"] = field(default_factory=list)


class _Steps:
    def __init__(self) -> None:
        self.all: list[AllureStep] = []
        self._open: dict[str, AllureStep] = {}
        self._loads: dict[str, tuple[AllureStep, int]] = {}
        self._operations = 0
        self._started, self._prefix = 0.0, " "

    def observe(self, event: Event) -> None:
        if isinstance(event, Header):
            self._started, self._prefix = event.started, f" {event.namespace}/"
        elif isinstance(event, Invoked) and event.due is not None:
            self._count(event.operation.rpartition("-")[0], event.due, "request")
        elif isinstance(event, Invoked) and self._operations >= _MOST_OPERATIONS:
            self._count("Further operations", event.time, "operation")
        elif isinstance(event, Invoked):
            self._operations += 1
            self._begin(event.operation, event)
        elif isinstance(event, FaultBegun):
            self._begin(event.fault, event)
        elif isinstance(event, Completed) and (step := self._open.pop(event.operation, None)):
            self._end(step, event, _STATUS_OF_OPERATION[event.outcome])
        elif isinstance(event, FaultLanded | FaultHealed) and (step := self._open.get(event.fault)):
            well = event.landed if isinstance(event, FaultLanded) else event.healed
            self._end(step, event, "passed" if well else "broken")

    def _step(self, event: Event) -> AllureStep:
        time = self._started + event.time
        return AllureStep(one_line(describe(event).replace(self._prefix, " ")), time, time)

    def _begin(self, key: str, event: Event) -> None:
        self._open[key] = self._step(event)
        self.all.append(self._open[key])

    def _end(self, step: AllureStep, event: Event, status: str) -> None:
        step.parts.append(part := self._step(event))
        step.stop, part.status = part.stop, status
        step.status = next((each.status for each in step.parts if each.status != "passed"), "passed")

    def _count(self, name: str, time: float, noun: str) -> None:
        """One step stands for a whole load."""
        step, number = self._loads.get(name) or (AllureStep(name, self._started + time, 0, "passed"), 0)
        self.all += [step] * (not number)
        step.name, step.stop = f"{name}: {counted(number + 1, noun)}", self._started + time
        self._loads[name] = step, number + 1


def steps_of(events: Iterable[Event]) -> list[AllureStep]:
    steps = _Steps()
    for event in events:
        steps.observe(event)
    return steps.all


def status_of(result: Result) -> str:
    """Of a test that ran. Allure calls broken what kept it from telling anything about the product."""
    if result.excused:
        return "skipped"
    if result.went_wrong:
        blameless = result.outcome == "inconclusive" or (result.cause and result.cause.kind == "environment")
        return "broken" if blameless else "failed"
    return "passed"


def message_of(result: Result) -> str:
    if result.outcome == "known-fault":
        return f"Known fault: {result.known_fault}"
    reason = why(result)
    if result.excused:
        return f"Quarantined: {result.quarantine}; {reason}"
    return f"Flaky: {reason}" if result.outcome == "flaky" else reason[:1].upper() + reason[1:]


def result_of_the_run(summary: Summary) -> Iterator[Result]:
    """One, if something went wrong that is no test's."""
    name, doubts = WHOLE_RUN, summary.open_questions
    if summary.violations:
        cause = Cause.of(summary.violations[0])
        yield Result(id=name, outcome="failed", cause=cause, violations=summary.violations)
    elif doubts:
        reason = f"{'A check crashed' if CRASHED in doubts[0] else 'The environment'}: {doubts[0]}"
        yield Result(id=name, outcome="inconclusive", reason=reason, detail="\n".join(doubts))


def write_run_facts(summary: Summary, folder: Path) -> None:
    categories = [{"name": name, "messageRegex": f"^{start}[\\s\\S]*"} for name, start in _CATEGORIES.items()]
    # Allure 2 reads the first. Allure 3 takes categories only from its configuration.
    for name, content in (("categories.json", categories), ("allurerc.json", {"categories": categories})):
        _write_unless_theirs(folder / name, json.dumps(content, indent=2), mark=next(iter(_CATEGORIES)))
    facts = {
        "Tested": subject_of(summary),
        "Caveat": summary.caveat,
        "Cluster": summary.cluster,
        "Kubernetes": summary.kubernetes,
        "Gates": ", ".join(f"{name}={str(on).lower()}" for name, on in sorted(summary.gates.items())),
        "Seed": str(summary.seed),
    }
    # JSON escapes a string as a properties file does, but for its quotation marks.
    lines = [f"{name}={json.dumps(value)[1:-1]}\n" for name, value in facts.items() if value]
    _write_unless_theirs(folder / "environment.properties", "".join(lines), mark="Tested=")


def _write_unless_theirs(file: Path, text: str, mark: str) -> None:
    """Users of Allure often put files of these names there themselves."""
    if not file.exists() or mark.encode() in file.read_bytes():
        file.write_text(text, encoding="utf-8")
