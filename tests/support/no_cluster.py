"""A pytest plugin: the real worker, retries and controller, around attempts that record nothing.

It reads its rules from rules.json, and writes summary.json and junit.xml beside it.
"""

import json
import shlex
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from agonize.agones.scenario.workspace import Findings
from agonize.checks.base import Violation
from agonize.checks.judge import Judgement
from agonize.history.events import FORMAT, Header
from agonize.history.file import HistoryWriter
from agonize.plugin.controller import Controller
from agonize.plugin.quarantine import Quarantine
from agonize.plugin.retries import ATTEMPT, RetryRules
from agonize.plugin.run_folder import attempt_folder
from agonize.plugin.worker import Worker
from agonize.report.junit import write_junit
from agonize.report.summary import Summary

RULES = json.loads(Path("rules.json").read_bytes())
EXPECT_FIXED = RULES.pop("expect_fixed", [])
BRIEFING = SimpleNamespace(
    retrying=RetryRules(**RULES, quarantine=Quarantine.read(None)),
    expected_faults={"false-unallocated"} - set(EXPECT_FIXED),
    out=str(Path.cwd()),
    stage=SimpleNamespace(cluster=None, system={"version": "1.60.0"}),
    program="agonize",
    repeating=lambda selection: shlex.join(["agonize", "run", *selection]),
    time_limit=None,
    keep_on_failure=False,
    budgets=(),
    baseline=None,
)


class Attempt:
    def __init__(self, test, number):
        self.number, self.violations, self.kept_objects = number, [], False
        self.folder = attempt_folder(Path.cwd(), test, number)
        self.history = self.folder / "history.jsonl"
        self.workspace = SimpleNamespace(
            recorder=SimpleNamespace(now=time.time, unwritable=None), findings=Findings(), simulated=0
        )
        self.throttling = SimpleNamespace(since_then=lambda: None)
        self.end = self.discard_logs = self.save_agones_logs = lambda **options: None
        writer = HistoryWriter(self.history)
        writer.write(Header(FORMAT, test, 0))
        writer.close()

    def violate(self, known_fault=None):
        self.violations.append(Violation("single-allocation", "Once.", "demo/a", "allocated twice", [], known_fault))

    def judge(self):
        return Judgement("invalid" if self.violations else "valid", 1, {}, self.violations, [])


class Run:
    briefing, out, unproven_fixes = BRIEFING, Path.cwd(), frozenset(EXPECT_FIXED)
    summary = Summary(
        seed=1,
        cluster="absent",
        system={"name": "agones", "version": "1.60.0"},
        gates={},
        images={},
        fail_on_flaky=BRIEFING.retrying.fail_on_flaky,
    )

    def conclude(self, checks):
        self.summary.doubts += self.unproven_fixes
        self.summary.write(self.out / "summary.json")
        write_junit(self.summary, self.out / "junit.xml")


def pytest_configure(config):
    Worker(config, lambda: BRIEFING, SimpleNamespace(leave=lambda: None))._register(Path.cwd())
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Controller(Run()))


@pytest.fixture
def judged(request):
    worker = request.config.pluginmanager.get_plugin(Worker.NAME)
    worker._attempt, worker._subtest_failed = Attempt(request.node.nodeid, request.node.stash[ATTEMPT]), False
    return worker._attempt


@pytest.fixture
def attempt(judged):
    return judged.number
