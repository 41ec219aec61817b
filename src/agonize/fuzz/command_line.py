"""`agonize fuzz`. Every mistake in the options or the files shows before a cluster starts."""

import difflib
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agonize.cluster.go_programs import KWOK
from agonize.cluster.registry import provider_asked_for
from agonize.errors import BadInput, Unavailable, Unsupported
from agonize.fuzz.campaign import Campaign
from agonize.fuzz.closing import closing_lines
from agonize.fuzz.corpus import Corpus
from agonize.fuzz.ledger import Ledger
from agonize.fuzz.needs import requirements_of
from agonize.fuzz.opening import opening_from
from agonize.fuzz.replay import replay
from agonize.fuzz.subject import Wishes, left_out
from agonize.program.file import Program, read_program
from agonize.report.terminal import TerminalProgress, say
from agonize.report.verdict import EXIT_STATUS, standing_of
from agonize.run.configuration import load_settings
from agonize.run.length import length_of
from agonize.run.run import Run
from agonize.run.start import start_run
from agonize.settings import COMPONENTS, Settings

DEFAULT_LENGTH, DEFAULT_CORPUS = "10m", Path("reports/corpus")


@dataclass(frozen=True)
class Request:
    length: str | None = None
    areas: Sequence[str] = ()
    faults: bool = True
    corpus: Path | None = None
    replay: Path | None = None
    start: str | None = None

    def words(self) -> Iterator[str]:
        named = {"for": self.length, "corpus": self.corpus, "replay": self.replay, "from": self.start}
        yield from (f"--{name}={value}" for name, value in named.items() if value)
        yield from (f"--area={each}" for each in self.areas)
        yield from ["--no-faults"] * (not self.faults)


def run_fuzzer(request: Request, options: dict[str, Any]) -> int:
    settings, progress = load_settings(**options), TerminalProgress()
    is_existing = provider_asked_for(settings) == "existing"
    if is_existing and not settings.allow_disruption:
        raise BadInput(
            "Fuzzing can crash Agones for the whole cluster. On an existing one it takes --allow-disruption."
        )
    if request.replay:
        return _replay(request, settings, _replayed(request))
    seconds, areas = length_of(request.length or DEFAULT_LENGTH, "--for"), _areas(request.areas)
    opening, notes = opening_from(request.start) if request.start else ([], [])
    corpus = Corpus((request.corpus or DEFAULT_CORPUS).expanduser())
    no_simulation = "an existing cluster gets none" if is_existing else _obtain_kwok(progress)
    wishes = Wishes(areas, request.faults, not no_simulation, opening)
    notes += [f"simulated nodes: {no_simulation}"] * bool(no_simulation)
    with _fuzzing(request, settings) as (run, ledger):
        ledger.exploration.left_out = [*notes, *left_out(run.context.installation, wishes)]
        Campaign(run, wishes, seconds, corpus, ledger).explore()
    return EXIT_STATUS[standing_of(run.summary)]


def _areas(given: Sequence[str]) -> Sequence[str]:
    names = [name.strip() for each in given for name in each.split(",") if name.strip()]
    for name in names:
        if name not in COMPONENTS:
            advice = "".join(
                f"Did you mean {each}? " for each in difflib.get_close_matches(name.lower(), COMPONENTS, 1)
            )
            raise BadInput(f"There is no area {name[:60]!r}. {advice}Choose from: {', '.join(COMPONENTS)}.")
    return list(dict.fromkeys(names)) or COMPONENTS


def _obtain_kwok(progress: TerminalProgress) -> str:
    """Why there is none, if so. Development servers can do most of its work."""
    try:
        KWOK.obtain(progress)
    except Unavailable as error:
        progress.note(f"Warning: no trial will use simulated nodes. {error}")
        return str(error).partition("\n")[0]
    return ""


def _replayed(request: Request) -> Program:
    if others := [word.partition("=")[0] for word in request.words() if not word.startswith(("--replay=", "--for="))]:
        raise BadInput(f"--replay runs one program as it is, so it takes no {others[0]}.")
    assert request.replay
    return read_program(request.replay.expanduser(), "Give --replay a program, such as a finding's JSON file.")


def _replay(request: Request, settings: Settings, program: Program) -> int:
    seconds = length_of(request.length or DEFAULT_LENGTH, "--for")
    with _fuzzing(request, settings, simulates=program.simulated) as (run, ledger):
        try:
            gates = requirements_of(program).require(run.context.installation, ())
        except Unsupported as reason:
            run.summary.doubts.append(f"the program cannot run here: {reason}")
        else:
            replay(run, program, gates, seconds, ledger)
    return EXIT_STATUS[standing_of(run.summary)]


@contextmanager
def _fuzzing(request: Request, settings: Settings, simulates: bool = False) -> Iterator[tuple[Run, Ledger]]:
    """The closing lines are printed however the run ends, so that Ctrl-C too shows what was found."""
    run, progress = None, TerminalProgress()
    try:
        with start_run(settings, simulates=simulates) as run, progress.live() as status:
            words = ["fuzz", *request.words(), *run.context.repeat_options]
            run.summary.repeat = f"{run.context.program} {shlex.join(words)}"
            run.faults_tried.update(settings.expect_fixed)  # no scenario answers for these: finding one fails the run
            yield run, Ledger(run, progress.note, status)
    finally:
        if run:
            say(*closing_lines(run.summary, run.out, run.last_words))
