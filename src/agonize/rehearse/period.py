"""The part of a rehearsal that is measured, and its answers, the main cause first."""

import math
from collections.abc import Sequence
from contextlib import ExitStack

from agonize.errors import Inconclusive
from agonize.measure.figures import Figures, as_measurements
from agonize.measure.matches import Match
from agonize.measure.service import ServiceMeter
from agonize.rehearse.answers import losses_in_words, requests_in_words, seconds
from agonize.rehearse.traffic import Traffic
from agonize.report.words import counted, short_number


class MeasuredPeriod:
    """It takes the requests from now until `end`, and the matches lost since the last one that was published."""

    def __init__(self, traffic: Traffic) -> None:
        self.figures: Figures = {}
        self._traffic, self._studio, self._recorder = traffic, traffic.studio, traffic.studio.workspace.recorder
        self._listening = self._studio.workspace.activities.enter_context(ExitStack())
        self._lost: list[Match] = []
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
            self._lost = traffic.matches.lost_since(traffic.accounted_until)
            self.figures = self.meter.figures(self._tallied)
            self.figures["lost"] = sum(map(traffic.matches.sessions_lost, self._lost))
            self.figures["failed_servers"] = len(self._studio.failures())
            if traffic.misuse.calls and not traffic.misuse.holes:
                self.figures["misuses"] = len(traffic.misuse.found())

    def publish(self, name: str, *sentences: str, first: Sequence[str] = ()) -> Figures:
        """What went wrong for players follows `first`, and the other sentences follow that."""
        findings, self._traffic.accounted_until = self._studio.workspace.findings, self._tallied
        traffic = self._traffic
        losses, requests = [losses_in_words(traffic.matches, self._lost)], [requests_in_words(self.meter, self.figures)]
        if traffic.is_own_game and self.meter.given and not traffic.players:
            requests.append("No player tried the servers. --probe or --player would show whether they answer.")
        misuses = traffic.misuses_in_words()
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


def _at_most(value: float) -> str:
    return f"{math.ceil(round(value * 100, 6)) / 100:g} s"
