"""A comparison in words: a table for the terminal, and Markdown for a pull request."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean, stdev

from agonize.compare.outcome import Comparison, Side
from agonize.compare.ratios import FEWEST_PAIRS, RISK, TOLERANCE, Ratio, Verdict
from agonize.history.standin import title_of
from agonize.report.verdict import HEADLINES
from agonize.report.words import code_span, counted, duration, markdown_row, one_line

_VERDICTS: tuple[Verdict, ...] = ("worse", "better", "no change", "could not tell")
COLUMNS = ("from", "to", "change", "interval", "pairs", "")
METHOD = (
    f"Each side is its mean, give or take its standard deviation. A change of time is at equal speed of the "
    f"machine. The intervals allow for the number of figures: the "
    f"chance that any is called worse by mistake is about {RISK:.0%}. No change means within {TOLERANCE:.0%}."
)


def headline(comparison: Comparison) -> str:
    if worse := comparison.having("worse"):
        return f"Worse in {counted(len(worse), 'figure')}"
    return "No regression found" if comparison.standing == "passed" else HEADLINES[comparison.standing]


def tally(comparison: Comparison) -> str:
    counts = ", ".join(f"{len(found)} {each}" for each in _VERDICTS if (found := comparison.having(each)))
    where = f"on the {comparison.cluster} cluster with {counted(comparison.cores, 'core')}"
    spent = f"{counted(comparison.rounds, 'round')} and {duration(comparison.seconds)}"
    return f"{counts or 'Nothing measured'}, in {spent} {where}."


def side_in_words(side: Side) -> str:
    return " ".join([title_of(side.system) if side.system else "Not installed", *side.options])


def remarks(comparison: Comparison) -> Iterator[str]:
    """What the table does not show."""
    yield from (f"The workload {name} {why}" for name, why in comparison.left_out.items())
    yield from (f"Across both sides, {each}" for each in comparison.violations)
    yield from (f"Could not tell: {each}" for each in comparison.doubts)
    tried = (each for each in comparison.figures if each.workload not in comparison.left_out)
    if absent := [each.name for each in tried if not each.before and comparison.rounds]:
        yield f"Not measured on both sides: {', '.join(absent)}"
    if trimmed := [each.name for each in comparison.measured if each.outliers]:
        yield f"These leave out a turn that was far from all their others: {', '.join(trimmed)}"
    if any(len(each.before) < FEWEST_PAIRS for each in comparison.measured):
        yield f"An interval takes {FEWEST_PAIRS} pairs. Give a longer --for, or fewer workloads with --workload."
    elif hints := [each.name for each in comparison.having("could not tell") if each.looks_changed]:
        yield f"A longer --for may settle these, which look changed: {', '.join(hints)}"


def cells(figure: Ratio) -> list[str]:
    interval = f"{_percent(figure.low)} to {_percent(figure.high)}" if figure.low and figure.high else ""
    sides = (_level(values, figure.unit) for values in (figure.before, figure.after))
    return [*sides, _percent(figure.ratio or 1), interval, str(len(figure.before)), figure.verdict]


def terminal_lines(comparison: Comparison) -> Iterator[str]:
    rows = [["", *COLUMNS], *([each.name, *cells(each)] for each in comparison.measured)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:-1], widths[1:]), row[-1]]).rstrip() for row in rows
    ]
    yield from (f"from: {side_in_words(comparison.before)}", f"to:   {side_in_words(comparison.after)}", "")
    if comparison.measured:
        yield lines[0]
        for _, group in groupby(zip(comparison.measured, lines[1:], strict=True), lambda pair: pair[0].workload):
            yield from (*(line for _, line in group), "")
    yield from (one_line(each, 600) for each in remarks(comparison))
    yield " ".join(filter(None, [f"{headline(comparison)}: {tally(comparison)}", comparison.caveat]))


def markdown(comparison: Comparison) -> str:
    changed = [*comparison.having("worse"), *comparison.having("better")]
    others = [each for each in comparison.measured if each not in changed]
    blocks = [
        f"<!-- {comparison.generator} -->",
        f"## {headline(comparison)}",
        comparison.caveat and f"> {comparison.caveat}",
        f"- From {code_span(side_in_words(comparison.before))}\n- To {code_span(side_in_words(comparison.after))}",
        tally(comparison),
        _table(changed),
        "\n".join(f"- {code_span(each, 600)}" for each in remarks(comparison)),
        others
        and f"<details><summary>{counted(len(others), 'other figure')}</summary>\n\n{_table(others)}\n\n</details>",
        METHOD,
    ]
    return "\n\n".join(each for each in blocks if each) + "\n"


def _table(figures: Sequence[Ratio]) -> str:
    rows = [markdown_row(code_span(each.name), *cells(each)) for each in figures]
    return "\n".join([markdown_row("figure", *COLUMNS), "|---|--:|--:|--:|--:|--:|---|", *rows]) if rows else ""


def _level(values: Sequence[float], unit: str) -> str:
    mean = fmean(values)
    spread = f" ±{stdev(values) / mean:3.0%}" if len(values) > 1 and mean else ""
    number, unit = (1000 * mean, "ms") if unit == "s" and mean < 1 else (mean, unit)
    return f"{number:.0f}" * (number >= 100) + f"{number:.3g}" * (number < 100) + f" {unit}" * (len(unit) < 3) + spread


def _percent(ratio: float) -> str:
    """A small fall is -0%, since the sign of a bound decides the verdict."""
    return f"{round(ratio, 9) - 1:+.0%}" if ratio < 10 else f"x{ratio:.2g}"
