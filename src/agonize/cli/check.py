"""`agonize check`: judge saved histories."""

import sys
from pathlib import Path

import msgspec

from agonize.checks.base import Verdict, worst
from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judgement, judge
from agonize.cluster.errors import BadInput
from agonize.history.file import HistoryError, read_history
from agonize.report.text import explain_violations

_EXIT_STATUS: dict[Verdict, int] = {"valid": 0, "invalid": 1, "unknown": 3}


def check_paths(paths: list[Path], as_json: bool) -> int:
    files = list(dict.fromkeys(file for path in paths for file in _histories(path)))
    try:
        judgement = _added_up({file: judge(read_history(file, _warn), CHECKS) for file in files})
    except HistoryError as error:
        raise BadInput(str(error)) from None
    print(msgspec.json.encode(judgement).decode() if as_json else _in_words(judgement, len(files)))
    return _EXIT_STATUS[judgement.verdict]


def _histories(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(path.rglob("history.jsonl")):
        return found
    raise BadInput(f"{path} holds no history.jsonl. Give a run's folder, or a history.")


def _warn(text: str) -> None:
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
