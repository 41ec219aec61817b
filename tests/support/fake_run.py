"""The real run, around attempts that record nothing and need no cluster."""

import time
from types import SimpleNamespace
from unittest.mock import MagicMock

from agonize.checks.base import Tally, Violation
from agonize.checks.judge import Judgement
from agonize.history.events import FORMAT, Ended, Header
from agonize.history.file import HistoryWriter
from agonize.report.summary import Summary
from agonize.run.context import RunContext
from agonize.run.folder import attempt_folder
from agonize.run.retries import Quarantine
from agonize.run.timing import read_baseline
from agonize.scenario.workspace import Findings
from agonize.settings import Settings

SYSTEM = {"name": "agones", "version": "1.60.0"}


class Context(RunContext):
    repeat_options = ()


def context_in(folder, **settings):
    installation = MagicMock(cluster=None, system=SYSTEM, build=Settings())
    return Context(
        settings=Settings(seed=1, out=str(folder), **settings),
        baseline=read_baseline(Settings(**settings)),
        installation=installation,
        pod_budget=8,
        program="agonize",
        quarantine=Quarantine.read(None),
    )


def write_empty_history(file, name):
    writer = HistoryWriter(file)
    writer.write(Header(FORMAT, name, 0))
    writer.write(Ended())
    writer.close()
    return file


def run_of(context):
    from agonize.run.run import Run  # a worker starts sooner without it

    flaky = context.settings.fail_on_flaky
    summary = Summary(seed=1, cluster="absent", system=SYSTEM, gates={}, images={}, fail_on_flaky=flaky)
    recorder = MagicMock(path=write_empty_history(context.out / "history.jsonl", "the run"))
    return Run(context, summary, None, recorder, MagicMock(), context.out)


class Attempt:
    def __init__(self, context, test, requirements, number):
        self.context, self.test, self.requirements, self.number = context, test, requirements, number
        self.violations, self.kept_objects = [], False
        self.folder = attempt_folder(context.out, test, number)
        self.history = write_empty_history(self.folder / "history.jsonl", test)
        self.workspace = SimpleNamespace(
            recorder=SimpleNamespace(now=time.time, unwritable=None), findings=Findings(), simulated=0
        )
        self.throttling = SimpleNamespace(since_then=lambda: None)
        self.end = self.discard_logs = self.save_agones_logs = lambda **options: None

    def violate(self, known_fault=None):
        self.violations.append(Violation("single-allocation", "Once.", "demo/a", "allocated twice", [], known_fault))

    def judge(self):
        tallies = {"single-allocation": Tally(2, {"a gap hides the answer": 1})}
        return Judgement("invalid" if self.violations else "valid", 1, {}, self.violations, [], tallies=tallies)
