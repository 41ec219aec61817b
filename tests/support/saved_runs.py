"""Run folders made by hand, with verdicts from the real checks."""

import json
from datetime import UTC, datetime

import msgspec
from fault_steps import begun, component, healed, landed
from history_builder import allocate, complete, fleet, granted, history, sdk_call, server, wait

from agonize.checks.allocation.single import SingleAllocation
from agonize.checks.judge import judge
from agonize.report.summary import Cause, Result, Summary, combined

MARKUP = "<img src=x onerror=alert(1)></text></svg></pre><script>alert(1)</script> `a` | $x$ \x1b[31m"
AGONES = {"name": "agones", "version": "1.60.0"}


def allocated_twice(name="arena-1"):
    """The second allocation comes under a fault."""
    return (
        server("Ready", "bystander"),
        server("Scheduled", name),
        sdk_call("/ready", name),
        server("Ready", name),
        wait(60),
        allocate("1"),
        server("Allocated", name, op="1"),
        granted("1", name),
        begun("kill", component("controller")),
        landed(),
        allocate("2"),
        server("Allocated", name, op="2"),
        granted("2", name),
        healed(),
    )


def scaled_under_load(requests=20):
    sized = fleet(replicas=1, readyReplicas=1)
    sized["object"]["spec"] = {"replicas": 12}
    steps = [sized, server("Starting"), server("Ready"), begun("kill", component("allocator")), landed()]
    for number in range(requests):
        due = 1 + number / 5
        answer = complete(f"load-1-{number}", state="UnAllocated" if number % 2 else "Allocated")
        steps += [allocate(f"load-1-{number}") | {"due": due}, answer | {"sent": due, "answered": due + 0.05}]
    return (*steps, healed())


def write_history(file, *steps, name="test"):
    events = history(*steps)
    events[0] = msgspec.structs.replace(events[0], name=name, system=AGONES)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(msgspec.json.Encoder().encode_lines(events))
    return events


def write_log(file, *lines):
    """Each is a time and a message, as Agones logs them, or else plain text."""
    file.parent.mkdir(exist_ok=True)

    def entry(time, message):
        return json.dumps({"time": datetime.fromtimestamp(time, UTC).isoformat(), "message": message})

    file.write_text("".join((line if isinstance(line, str) else entry(*line)) + "\n" for line in lines))


def attempt(folder, name, *steps, test=None, **fields):
    path, test = f"attempts/{name}/history.jsonl", test or f"e2e/test_it.py::test_{name}"
    judgement = judge(write_history(folder / path, *steps, name=test), [SingleAllocation])
    found = {"verdict": judgement.verdict, "checks": judgement.checks, "violations": judgement.violations}
    for first in judgement.violations[:1]:
        found |= {"outcome": "failed", "cause": Cause("agones", first.check, first.message)}
    return Result(id=test, history=path, repeat=f"agonize run {test} --seed=7", **found | fields)


def write_run(folder, *tests, file="summary.json", **fields):
    """A test is one attempt, or a list of them."""
    folder.mkdir(parents=True, exist_ok=True)
    results = [combined(each if isinstance(each, list) else [each]) for each in tests]
    facts = {"seed": 7, "cluster": "embedded", "system": AGONES, "gates": {"CountsAndLists": True}, "images": {}}
    summary = Summary(tests=results, **facts | fields)
    summary.write(folder / file)
    return summary


def measured(name, value, unit="s", better="lower"):
    return {"name": name, "value": value, "unit": unit, "better": better}
