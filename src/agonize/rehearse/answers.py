"""What went wrong for a rehearsal's players, in sentences, each with its commonest cause first."""

import math
from collections import Counter
from collections.abc import Iterator

from agonize.measure.figures import Figures
from agonize.measure.matches import Match, Matches
from agonize.measure.misuse import Misuse, MisuseMeter
from agonize.measure.service import ServiceMeter
from agonize.report.words import counted, short_number

_NAMED = 3
_MOST_KINDS = 6


def requests_in_words(meter: ServiceMeter, figures: Figures) -> str:
    requests, failed = meter.endings.total(), int(figures["refused"])
    if not failed:
        return f"No request was refused, of {requests}." if requests else "No request was sent."
    causes = Counter({f"got a server in vain, because {why}": count for why, count in meter.unserved.items()})
    causes["came while no server had room"] = int(figures["exhausted"])
    causes["got none although a server had room"] = int(figures["refused_while_free"])
    causes["lost a race with other requests (Contention)"] = meter.endings["contention"]
    causes["got an error or no answer"] = meter.endings["error"] + meter.endings["unknown"]
    share = short_number(math.ceil(round(10 * figures["failure_rate"], 6)) / 10)
    return f"{failed} of {counted(requests, 'request')} ({share}%) failed: {_by_cause(causes)}."


def losses_in_words(matches: Matches, lost: list[Match]) -> str:
    if not lost:
        return "No match was lost."
    ways = Counter[str]()
    for match in lost:
        ways[f"because {match.how}"] += matches.sessions_lost(match)
    subject = "1 match was" if ways.total() == 1 else f"{ways.total()} matches were"
    return f"{subject} lost: {_by_cause(ways)}. That was on {some_of([*dict.fromkeys(each.name for each in lost)])}."


def misuses_in_words(meter: MisuseMeter, objection_to_the_tap: str | None) -> Iterator[str]:
    if not meter.calls:
        why = f": {objection_to_the_tap}" * bool(objection_to_the_tap)
        yield f"The game's SDK calls were not recorded, and so not judged{why}."
        return
    alike: dict[tuple[str, str], list[Misuse]] = {}
    for each in meter.found():
        alike.setdefault((each.kind, each.call), []).append(each)
    for (kind, _), (first, *more) in list(alike.items())[:_MOST_KINDS]:
        how_often = f"{kind}, {len(more) + 1} times" if more else kind
        yield f"The game misused the SDK ({how_often}). On {first.server} {first.evidence}. {first.remedy}"
    if len(alike) > _MOST_KINDS:
        yield f"The sidecar refused {counted(len(alike) - _MOST_KINDS, 'other route')} too."
    if meter.holes:
        yield f"Some of the game's SDK calls could not be read, so its misuses are not counted: {meter.holes[0]}."
    elif not alike:
        yield f"The game made {counted(meter.calls.total(), 'SDK call')}, with no misuse."


def some_of(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def seconds(value: float) -> str:
    return f"{value:.0f} s" if value >= 10 else f"{short_number(round(value, 1 if value >= 1 else 2))} s"


def _by_cause(counts: Counter[str]) -> str:
    named = (+counts).most_common(_MOST_KINDS)
    rest = counts.total() - sum(count for _, count in named)
    return "; ".join([*(f"{count} {cause}" for cause, count in named), *[f"{rest} for other reasons"] * bool(rest)])
