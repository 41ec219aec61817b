"""How often each check judged, and what it had to skip: added up, and in words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from agonize.checks.base import Tally, Verdict
from agonize.report.words import counted, one_line

Tallies = Mapping[str, Tally]


def added_up(parts: Iterable[Tallies]) -> dict[str, Tally]:
    total: dict[str, Tally] = {}
    for part in parts:
        for name, tally in part.items():
            total[name] = total[name] + tally if name in total else tally
    return total


def judged_in(tallies: Tallies) -> int:
    return sum(each.judged for each in tallies.values())


def skipped_in(tallies: Tallies) -> int:
    return sum(count for each in tallies.values() for count in each.skipped.values())


def reasons_of(tally: Tally) -> list[tuple[str, int]]:
    """The commonest first."""
    return Counter(tally.skipped).most_common()


def table_of_checks(verdicts: Mapping[str, Verdict], tallies: Tallies) -> Iterator[str]:
    """A row for each check, and a further line for each reason after its first."""
    width = max(map(len, ["check", *verdicts]))
    yield f"{'check':{width}}  {'verdict':11}  {'judged':>9}  {'skipped':>7}"
    for name, verdict in verdicts.items():
        tally = tallies.get(name, Tally())
        start = f"{name:{width}}  {verdict:11}  {tally.judged:9,}"
        skips = [f"  {count:7,}  {one_line(reason)}" for reason, count in reasons_of(tally)]
        yield start + "".join(skips[:1])
        yield from (" " * len(start) + each for each in skips[1:])


def tallies_in_a_line(tallies: Tallies) -> str:
    working = sum(bool(each.judged) for each in tallies.values())
    line = f"{counted(working, 'check')} judged {counted(judged_in(tallies), 'case')}"
    skips = [(count, name, reason) for name, each in tallies.items() for reason, count in each.skipped.items()]
    if not skips:
        return f"{line}, and skipped none."
    count, name, reason = max(skips)
    return f"{line}, and skipped {skipped_in(tallies):,}. Most often ({name}, {count:,}): {reason}."
