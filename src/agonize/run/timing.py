"""Holding a test's measurements to its budgets. The baseline is compared over all attempts, in `retries`."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from agonize.errors import BadInput
from agonize.measure.figures import figure_of
from agonize.report.baseline import Baseline
from agonize.report.budgets import binding, default_budgets, over_budget, parse_budgets, unused
from agonize.report.summary import Result, Summary
from agonize.run.context import RunContext
from agonize.settings import Settings

_DAMAGE = ("lost", "misuses", "unanswered", "sent_to_dead")


def read_baseline(settings: Settings) -> Baseline | None:
    if settings.baseline and settings.out:
        baseline = Path(settings.baseline).resolve()
        if Path(settings.out).resolve() in (baseline, baseline.name == "summary.json" and baseline.parent):
            raise BadInput("This run would replace its own baseline. Give --out another folder.")
    parse_budgets(settings.budget)
    return Baseline.read(Path(settings.baseline)) if settings.baseline else None


def judge_timing(result: Result, own_budgets: Sequence[str], servers: int, context: RunContext) -> None:
    """Put into the result what its measurements are held to, and which budgets they break."""
    own, measured, baseline = parse_budgets(own_budgets), result.measurements, context.baseline
    budgets = [*default_budgets(servers), *own, *parse_budgets(context.settings.budget)]
    idle = unused(own, [(result.id, each) for each in measured])
    usual = baseline.usual_values(result) if baseline else {}
    held = {each["name"]: binding(result.id, each, budgets) for each in measured}
    result.budgets = {name: [budget.text for budget in bound] for name, bound in held.items() if bound}
    result.baseline = {name: round(fmean(values), 4) for name, values in usual.items()}
    result.timing = [
        *over_budget(result.id, measured, budgets),
        *(f"The test measured nothing that its budget {budget.text} applies to" for budget in idle),
    ]


def judge_damage(result: Result, own_budgets: Sequence[str], context: RunContext) -> None:
    """Of a test that could not tell. What was lost was lost, whatever else it failed to bring about."""
    damage = [each for each in result.measurements if figure_of(each["name"]) in _DAMAGE]
    ceilings = [each for each in parse_budgets([*own_budgets, *context.settings.budget]) if each.sign == "<="]
    result.timing = list(over_budget(result.id, damage, ceilings))


def timing_remarks(summary: Summary, context: RunContext) -> list[str]:
    """What the user asked to have judged, and was not."""
    measured = [(test.id, each) for test in summary.tests for each in test.measurements]
    idle = unused(parse_budgets(context.settings.budget), measured) if measured else []
    remarks = [f"Notice: nothing was measured that the budget {budget.text} applies to" for budget in idle]
    if context.baseline and (tests := [test for test in summary.tests if test.measurements]):
        compared = sum(bool(test.baseline) for test in tests)
        remarks.append(f"The baseline has {compared} of the {len(tests)} tests that measured something.")
    return remarks
