"""`agonize check`: judge saved histories."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from agonize.checks.base import Verdict, worst
from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judgement, judge
from agonize.cluster.errors import BadInput
from agonize.history.events import Ended, Event
from agonize.history.file import WHAT_TO_GIVE, HistoryError, read_history
from agonize.report.text import explain_violations

_EXIT_STATUS: dict[Verdict, int] = {"valid": 0, "invalid": 1, "unknown": 3}


def check_paths(paths: list[Path], as_json: bool) -> int:
    try:
        # A file counts once, however many paths lead to it.
        files = {os.path.realpath(file): file for path in paths for file in _histories(path)}.values()
        judgement = _added_up({file: _judged(file) for file in files})
    except HistoryError as error:
        raise BadInput(str(error)) from None
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename or 'a history'}: {error.strerror}. {WHAT_TO_GIVE}") from None
    print(msgspec.json.encode(judgement).decode() if as_json else _in_words(judgement, len(files)))
    return _EXIT_STATUS[judgement.verdict]


def _histories(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(path.rglob("history.jsonl")):
        return found
    raise BadInput(f"{path} holds no history.jsonl. {WHAT_TO_GIVE}")


def _judged(file: Path) -> Judgement:
    judgement = judge(_events(file), CHECKS)
    if judgement.events:
        return judgement
    # Not even a header: its record is lost, which the valid histories beside it must not hide.
    return msgspec.structs.replace(judgement, verdict="unknown", doubts=["the file is empty"])


def _events(file: Path) -> Iterator[Event]:
    warnings: list[str] = []
    event = None
    for event in read_history(file, warnings.append):
        yield event
    # Lines are flushed whole, so a kill seldom leaves a cut one to warn of.
    if event and not isinstance(event, Ended) and not warnings:
        warnings.append(f"{file}: the history stops before its end; judging what it holds")
    for text in warnings:
        print(f"agonize: warning: {text}", file=sys.stderr)


def _added_up(judgements: dict[Path, Judgement]) -> Judgement:
    every = judgements.values()
    verdict = worst(each.verdict for each in every)
    doubts = [f"{file}: {doubt}" for file, each in judgements.items() for doubt in each.doubts]
    if verdict == "not-checked":
        verdict, doubts = "unknown", ["no check found anything to judge"]
    return Judgement(
        verdict=verdict,
        events=sum(each.events for each in every),
        checks={check.name: worst(each.checks[check.name] for each in every) for check in CHECKS},
        violations=[violation for each in every for violation in each.violations],
        doubts=doubts,
    )


def _in_words(judgement: Judgement, histories: int) -> str:
    width = max(map(len, judgement.checks))
    parts = [
        explain_violations(judgement.violations),
        "\n".join(f"Could not tell: {doubt}" for doubt in judgement.doubts),
        "\n".join(f"{name:{width}}  {verdict}" for name, verdict in judgement.checks.items()),
        f"{judgement.verdict}: {judgement.events} events in {histories} {'history' if histories == 1 else 'histories'}",
    ]
    return "\n\n".join(filter(None, parts))
