"""Keeps the run's summary and the findings' files up to date, and shows how far it is."""

import shutil
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from agonize.fuzz.draw.draft import Ground, Subject
from agonize.fuzz.draw.programs import ground_of
from agonize.fuzz.findings import Finding
from agonize.fuzz.trial import Outcome
from agonize.fuzz.written.files import write_finding
from agonize.install.features import format_gates
from agonize.program.file import AnyStep
from agonize.report.summary import Exploration, Result, combined
from agonize.report.tallies import added_up
from agonize.report.words import counted, one_line
from agonize.run.run import Run

_MOST_UNDECIDED = 0.5
_SAVE_EVERY = 10.0
_THE_REST = "fuzz::the other trials"


class Ledger:
    def __init__(self, run: Run, note: Callable[[str], None], status: Callable[[str], None]) -> None:
        self._run, self._note, self._status = run, note, status
        self._kept: set[Path] = set()
        self._written: dict[str, object] = {}  # what each finding's files are of
        self._lock = threading.RLock()
        self._findings: dict[str, Finding] = {}
        self._activity, self._saved = "", 0.0
        self._counts = {
            name: Counter[str]() for name in ("purposes", "grounds", "gates", "steps", "faults", "undecided")
        }
        self._counts["grounds"].update(dict.fromkeys(get_args(Ground), 0))
        self._counts["steps"].update({str(each.__struct_config__.tag): 0 for each in get_args(AnyStep)})
        self.exploration = run.summary.exploration = Exploration()

    @property
    def landed(self) -> Counter[str]:
        """In how many exploring trials each kind of fault has."""
        with self._lock:
            return self._counts["faults"].copy()

    def expect(self, subject: Subject) -> None:
        with self._lock:
            self._counts["faults"].update(dict.fromkeys(subject.faults, 0))

    def count(self, outcome: Outcome) -> None:
        """One that was stopped through no fault of its own is no trial."""
        summary, counts, program, purpose = self._run.summary, self._counts, outcome.program, outcome.purpose
        with self._lock:
            summary.operations += outcome.operations
            if outcome.cut_short and not (outcome.undecided or outcome.crash):
                return
            summary.trials += 1
            summary.tallies = added_up([summary.tallies, outcome.tallies])
            counts["purposes"][purpose] += 1
            if purpose == "exploring":
                counts["undecided"].update(filter(None, [one_line(outcome.undecided, 160)]))
                counts["grounds"][ground_of(program)] += 1
                counts["gates"][format_gates(program.gates) or "the run's own"] += 1
                counts["steps"].update({program.steps[each.step].kind for each in outcome.played if not each.error})
                counts["faults"].update(set(outcome.landed))

    def found(self, finding: Finding) -> None:
        kind = "Known fault" if finding.expected else "Finding"
        self._note(
            f"{_clock(finding.found_after)} {kind} {finding.signature}: {one_line(finding.violation.message, 200)}"
        )
        self.write(finding)

    def write(self, finding: Finding) -> None:
        run = self._run
        with self._lock:
            state = (finding.best, finding.rate, finding.seen)
            if not run.concluded and self._written.get(finding.signature) != state:
                self._findings[finding.signature], self._written[finding.signature] = finding, state
                entry, result = write_finding(finding, run.context)
                others = (each for each in run.summary.findings if each.signature != entry.signature)
                run.summary.findings = sorted([*others, entry], key=lambda each: each.found_after)
                run.results[result.id] = result

    def keep(self, folder: Path) -> None:
        self._kept.add(folder)

    def doing(self, activity: str) -> None:
        self._activity = activity

    def show(self, seconds: float, length: float) -> None:
        self.exploration.seconds, summary = round(seconds, 1), self._run.summary
        with self._lock:
            new = sum(not each.expected for each in self._findings.values())
            busy = sum(each.is_busy for each in self._findings.values())
            parts = [counted(summary.trials, "trial"), counted(summary.operations, "operation")]
            parts += [counted(len(self._findings) - new, "known fault"), counted(new, "other finding")]
            parts += filter(None, [f"{busy} being shrunk" * bool(busy), self._activity])
            if seconds - self._saved > _SAVE_EVERY:
                self._saved = seconds
                self._sum_up()
                self._run.save_so_far()
        self._status(f"{_clock(seconds)} of {_clock(length)}, {', '.join(parts)}")

    def close(self) -> None:
        """Of all the trials, only the first and the best of each finding keep their files."""
        summary = self._run.summary
        with self._lock:
            for finding in list(self._findings.values()):
                self.write(finding)
            self._sum_up()
            # So that JUnit and triage have something to count when nothing was found.
            rest = Result(
                id=_THE_REST, outcome="passed" if summary.trials else "skipped", seconds=self.exploration.seconds
            )
            self._run.results[rest.id] = combined([rest])
            kept = {each.folder for finding in self._findings.values() for each in (finding.first, finding.best)}
            for folder in set(self._run.out.glob("attempts/fuzz-trial-*")) - kept - self._kept:
                shutil.rmtree(folder, ignore_errors=True)
            undecided, explored = self._counts["undecided"], self._counts["purposes"]["exploring"]
            if undecided.total() > _MOST_UNDECIDED * explored:
                reason = undecided.most_common(1)[0][0]
                summary.doubts.append(
                    f"{undecided.total()} of {explored} trials could not tell, most often for this: {reason}"
                )

    def _sum_up(self) -> None:
        for name, counts in self._counts.items():
            setattr(self.exploration, name, dict(counts.most_common()))


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
