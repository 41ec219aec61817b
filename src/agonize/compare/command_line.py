"""A comparison from the command line. Every mistake in the options of either side shows before a cluster starts."""

import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from agonize.cluster.images.archive import read_archives
from agonize.cluster.processors import usable_cores
from agonize.compare import text
from agonize.compare.outcome import Comparison, Side
from agonize.compare.page import comparison_html
from agonize.compare.rounds import Rounds, SideName
from agonize.compare.turns import Turns
from agonize.compare.workloads import WORKLOADS, Workload
from agonize.errors import BadInput
from agonize.files import replace_file
from agonize.history.standin import STANDIN
from agonize.install.build import resolve_build
from agonize.install.helm_settings import only_harmless
from agonize.report.files import COMPARISON_FILE, COMPARISON_MARKDOWN, COMPARISON_PAGE
from agonize.report.summary import redacted
from agonize.report.terminal import TerminalProgress, say
from agonize.report.text import shown_path
from agonize.report.verdict import EXIT_STATUS
from agonize.run.configuration import load_settings
from agonize.run.folder import new_folder_name
from agonize.run.length import length_of
from agonize.run.owner import planned_settings
from agonize.run.run import Run
from agonize.run.start import start_run
from agonize.settings import OPTIONS, RELEASE_NAME, Settings, names_in

_LAYERED = ("images", "values", "set", "gates")
# For judging the run's own history, drawing, and removing the cluster.
_SECONDS_TO_END = 25.0


def compare(given: Mapping[str, Any], words: Sequence[str]) -> int:
    """`words` are those of a command that repeats it."""
    began = time.monotonic()
    deadline = began + length_of(given["length"], "--for") - _SECONDS_TO_END
    rounds, sides = Rounds(_workloads(given["workload"] or ())), _sides(given)
    comparison = Comparison(before=_told("from", given), after=_told("to", given))
    settings = sides["from"].replace(level=1, out=sides["from"].out or new_folder_name("compare"))
    with start_run(settings, simulates=any(each.simulated for each in rounds.workloads)) as run, ExitStack() as ending:
        comparison.repeat = f"{run.context.program} {shlex.join(['compare', *words])}"
        run.summary.repeat = run.context.command = comparison.repeat
        comparison.interrupted = True
        # What has been measured is worth having even after Ctrl-C, or if a side cannot be installed.
        ending.callback(lambda: _conclude(run, comparison, rounds, time.monotonic() - began))
        builds = {name: side.only(*names_in("build")) for name, side in sides.items()}
        Turns(run, builds, rounds, comparison).play(deadline)
        comparison.interrupted = False
    return EXIT_STATUS[comparison.standing]


def _workloads(names: Sequence[str]) -> list[Workload]:
    known = [each.name for each in WORKLOADS]
    for name in set(names) - set(known):
        raise BadInput(f"There is no workload {name[:40]!r}. Choose from: {', '.join(known)}.")
    return [each for each in WORKLOADS if not names or each.name in names]


def _sides(given: Mapping[str, Any]) -> dict[SideName, Settings]:
    """Of the settings in pyproject.toml, a comparison takes only what its own options could give."""
    names = [name for name, each in OPTIONS.items() if each.field in given]
    shared = load_settings(**{name: given[OPTIONS[name].field] for name in names}).only(*names, "agones")
    if shared.cluster == "existing":
        raise BadInput("A comparison installs Agones again and again, so it needs a cluster that agonize makes.")
    sides: dict[SideName, Settings] = {
        "from": _side(shared, given["start"], {name: given[f"from_{name}"] for name in _LAYERED}),
        "to": _side(shared, given["to"] or given["start"], {name: given[f"to_{name}"] for name in _LAYERED}),
    }
    if (sides["from"].agones == STANDIN) != (sides["to"].agones == STANDIN):
        raise BadInput("The stand-in says nothing about Agones, so it is compared only with itself.")
    return sides


def _side(shared: Settings, agones: str | None, typed: Mapping[str, Sequence[str] | None]) -> Settings:
    own = load_settings(agones=agones, **typed).only("agones", *(name for name in typed if typed[name]))
    base = planned_settings(own.only("agones").over(shared))
    if replaced := {name for each in read_archives(map(Path, own.images)) for name in each.images}:
        kept = (each for each in read_archives(map(Path, base.images)) if not each.images.keys() <= replaced)
        base = base.replace(images=[str(each.path) for each in kept])
    side = base.replace(**{name: (*getattr(base, name), *getattr(own, name)) for name in _LAYERED})
    read_archives(map(Path, side.images))
    used = resolve_build(side.replace(images=()), TerminalProgress(), gathering=None).rendering.images
    # Or else the side would quietly be another build. A name may end in that of its processor.
    if replaced and not any(name.startswith(tuple(used)) for name in replaced):
        raise BadInput(
            f"The chart uses none of the images in {', '.join(own.images)}, such as {min(replaced)}. "
            "Set agones.image.registry and agones.image.tag for that side, with --from-set or --to-set."
        )
    return side


def _told(side: SideName, given: Mapping[str, Any]) -> Side:
    typed = Settings(**{name: given[f"{side}_{name}"] for name in _LAYERED})
    chart = given["start"] if side == "from" else given["to"]
    is_telling = given["to"] not in (None, given["start"]) and chart and not RELEASE_NAME.fullmatch(chart)
    return Side(
        options=[*[chart] * bool(is_telling), *typed.replace(set=list(map(only_harmless, typed.set))).as_arguments()]
    )


def _conclude(run: Run, comparison: Comparison, rounds: Rounds, seconds: float) -> None:
    summary = run.summary
    summary.interrupted = comparison.interrupted
    run.conclude()
    comparison.cluster, comparison.cores, comparison.caveat = summary.cluster, usable_cores(), summary.caveat
    comparison.rounds, comparison.seconds = rounds.done, round(seconds, 3)
    comparison.figures, comparison.left_out = rounds.ratios(), rounds.given_up
    comparison.violations = [f"{each.check} was broken: {each.message}" for each in summary.violations]
    comparison.doubts += summary.doubts * (not summary.interrupted)
    if one_sided := rounds.one_sided():
        comparison.doubts.append(f"only one side gave {len(one_sided)} of the figures, such as {one_sided[0]}")
    shown = redacted(comparison)
    say("", *text.terminal_lines(shown))
    replace_file(run.out / COMPARISON_FILE, msgspec.json.format(msgspec.json.encode(shown)) + b"\n")
    replace_file(run.out / COMPARISON_MARKDOWN, text.markdown(shown).encode())
    replace_file(run.out / COMPARISON_PAGE, comparison_html(shown).encode())
    say(
        f"For a pull request: {shown_path(run.out / COMPARISON_MARKDOWN)}",
        f"Report: {shown_path(run.out / COMPARISON_PAGE)}",
    )
