"""The part of a rehearsal that is measured, and its answers, the main cause first."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from agonize.errors import Inconclusive
from agonize.measure.figures import Figures, as_measurements
from agonize.measure.matches import Match
from agonize.measure.misuse import Misuse
from agonize.measure.service import ServiceMeter
from agonize.rehearse.traffic import Traffic
from agonize.report.words import counted, short_number

_NAMED = 3
_MOST_MISUSES = 6


class MeasuredPeriod:
    """It takes the requests from now until `end`, and the matches lost since the last one that was published."""

    def __init__(self, traffic: Traffic) -> None:
        self.figures: Figures = {}
        self._traffic, self._studio, self._recorder = traffic, traffic.studio, traffic.studio.workspace.recorder
        self._listening = self._studio.workspace.activities.enter_context(ExitStack())
        self._lost: list[Match] = []
        self._misuses: list[Misuse] = []
        with self._recorder.changed:
            self.start = self._tallied = self._recorder.now()
            self.meter = ServiceMeter(traffic.request, self.start, self._studio.servers(), traffic.matches.dead)
            self._listening.enter_context(self._recorder.listening(self.meter.observe))

    @property
    def seconds(self) -> float:
        return min(self._recorder.now(), self.meter.end) - self.start

    def end(self) -> None:
        self.meter.close(self._recorder.now())

    def tally(self) -> None:
        """Call it once the answers to its requests are in."""
        traffic = self._traffic
        self._recorder.catch_up()
        with self._recorder.changed:
            self._listening.close()
            self._tallied = self._recorder.now()
            self._lost, self._misuses = traffic.matches.lost_since(traffic.accounted_until), traffic.misuse.found()
            self.figures = self.meter.figures(self._tallied)
            self.figures["lost"] = sum(map(traffic.matches.sessions_lost, self._lost))
            self.figures["failed_servers"] = len(self._studio.failures())
            if traffic.misuse.calls:
                self.figures["misuses"] = len(self._misuses)

    def publish(self, name: str, *sentences: str, first: Sequence[str] = ()) -> Figures:
        """What went wrong for players follows `first`, and the other sentences follow that."""
        findings, self._traffic.accounted_until = self._studio.workspace.findings, self._tallied
        losses, requests = list(self._losses_in_words()), list(self._requests_in_words())
        misuses = list(self._misuses_in_words())
        costly = [*losses, *misuses, *requests] if self._lost else [*requests, *losses, *misuses]
        findings.answers += [each for each in (*first, *costly, *sentences) if each]
        added = as_measurements(name, self.figures)
        names = {each["name"] for each in added}
        findings.measurements[:] = [*(each for each in findings.measurements if each["name"] not in names), *added]
        return self.figures

    def doubts(self) -> list[str]:
        is_untried = self._traffic.has_own_players and self.meter.given and not self.meter.tried
        untried = ["No player had the time to try its server. Give a longer --match-length."] * bool(is_untried)
        return [*self._traffic.doubts(), *untried]

    def require_conditions(self) -> None:
        if doubts := self.doubts():
            raise Inconclusive(doubts[0])

    def buffer_in_words(self) -> str:
        if lowest := int(self.figures["lowest_ready"]):
            return f"The Fleet never had fewer than {counted(lowest, 'Ready server')}."
        return f"The Fleet fell to 0 Ready servers, and had none for {seconds(self.figures['empty_buffer'])}."

    def seats_in_words(self) -> str:
        if (meter := self._traffic.seats) is None:
            return ""
        most, offered = (each.highest(self.start, self._tallied) for each in (meter.used, meter.offered))
        return f"Up to {most} of {counted(offered, 'seat')} were in use, by the {meter.seats}."

    def percentiles_in_words(self, prefix: str, sentence: str) -> str:
        """Rounded up, since each is a time within which something happened."""
        times = [_at_most(self.figures[name]) for name in (f"{prefix}p50", f"{prefix}p99") if name in self.figures]
        return sentence.format(*times) if times else ""

    def idleness_in_words(self) -> str:
        idle, took = self.figures["idle_server_hours"], self.seconds
        average = f"{short_number(round(idle * 3600 / took, 1))} at a time on average"
        return f"Ready servers stood idle for {short_number(idle)} server-hours in {seconds(took)}: {average}."

    def _requests_in_words(self) -> Iterator[str]:
        meter, figures = self.meter, self.figures
        requests, failed = meter.endings.total(), int(figures["refused"])
        if not failed:
            yield f"No request was refused, of {requests}." if requests else "No request was sent."
        else:
            causes = Counter({f"got a server in vain, because {why}": count for why, count in meter.unserved.items()})
            causes += {
                "came while no server had room": int(figures["exhausted"]),
                "were refused although a server had room": int(figures["refused_while_free"]),
                "lost a race with other requests (Contention)": meter.endings["contention"],
                "got an error or no answer": meter.endings["error"] + meter.endings["unknown"],
            }
            share = short_number(math.ceil(10 * figures["failure_rate"]) / 10)
            parts = "; ".join(f"{count} {cause}" for cause, count in causes.most_common(_MOST_MISUSES))
            yield f"{failed} of {counted(requests, 'request')} ({share}%) failed: {parts}."
        if self._traffic.is_own_game and meter.given and not self._traffic.players:
            yield "No player tried the servers. --probe or --player would show whether they answer."

    def _losses_in_words(self) -> Iterator[str]:
        if not self._lost:
            yield "No match was lost."
            return
        ways = Counter[str]()
        for match in self._lost:
            ways[match.how] += self._traffic.matches.sessions_lost(match)
        names = list(dict.fromkeys(each.name for each in self._lost))
        subject = "1 match was" if ways.total() == 1 else f"{ways.total()} matches were"
        parts = "; ".join(f"{count} because {how}" for how, count in ways.most_common())
        yield f"{subject} lost: {parts}. That was on {some_of(names)}."

    def _misuses_in_words(self) -> Iterator[str]:
        if not self._traffic.is_own_game:
            return
        if not (calls := self._traffic.misuse.calls):
            refusal = self._studio.workspace.objection_to_the_tap
            yield "The game's SDK calls were not recorded, and so not judged" + f": {refusal}" * bool(refusal) + "."
            return
        alike: dict[tuple[str, str], list[Misuse]] = {}
        for each in self._misuses:
            alike.setdefault((each.kind, each.call), []).append(each)
        for (kind, _), (first, *more) in list(alike.items())[:_MOST_MISUSES]:
            how_often = f"{kind}, {len(more) + 1} times" if more else kind
            yield f"The game misused the SDK ({how_often}). On {first.server} {first.evidence}. {first.remedy}"
        if not alike:
            yield f"The game made {counted(calls.total(), 'SDK call')}, with no misuse."


def some_of(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def seconds(value: float) -> str:
    return f"{value:.0f} s" if value >= 10 else f"{short_number(round(value, 1 if value >= 1 else 2))} s"


def _at_most(value: float) -> str:
    return f"{math.ceil(round(value * 100, 6)) / 100:g} s"
