"""The part of a rehearsal that is measured, and the sentences that all rehearsals share."""

from contextlib import ExitStack

from agonize.measure.allocations import ServiceMeter
from agonize.measure.figures import Figures, as_measurements
from agonize.rehearse.studio_fleet import StudioFleet
from agonize.report.words import counted, short_number

_NAMED = 3


class MeasuredPeriod:
    """It measures from now until `end`, and counts the matches lost since the last one that was published."""

    def __init__(self, studio: StudioFleet) -> None:
        self.figures: Figures = {}
        self._studio, self._recorder = studio, studio.workspace.recorder
        self._listening = studio.workspace.activities.enter_context(ExitStack())
        self._lost: list[str] = []
        with self._recorder.changed:
            self.start = self._end = self._recorder.now()
            self.meter = ServiceMeter(self.start, studio.servers())
            self._listening.enter_context(self._recorder.listening(self.meter.observe))

    @property
    def seconds(self) -> float:
        return self._recorder.now() - self.start

    def end(self) -> None:
        self._recorder.catch_up()
        with self._recorder.changed:
            self._listening.close()
            self._lost = self._studio.matches.lost_since(self._studio.accounted_until)
            self._end = self._recorder.now()
            self.figures = self.meter.figures(self._end) | {"lost": len(self._lost)}
            self.figures["failed_servers"] = len(self._studio.failures())

    def publish(self, name: str, *sentences: str) -> Figures:
        findings, self._studio.accounted_until = self._studio.workspace.findings, self._end
        findings.answers += filter(None, sentences)
        added = as_measurements(name, self.figures)
        names = {each["name"] for each in added}
        findings.measurements[:] = [*(each for each in findings.measurements if each["name"] not in names), *added]
        return self.figures

    def requests_in_words(self) -> str:
        requests, refused = self.meter.endings.total(), int(self.figures["refused"])
        if not refused:
            return f"No request was refused, of {requests}." if requests else "No request was sent."
        errors = self.meter.endings["error"] + self.meter.endings["unknown"]
        how = f", {errors} of them with an error or no answer" * bool(errors)
        return f"{refused} of {counted(requests, 'request')} ({self.figures['failure_rate']:.0f}%) got no server{how}."

    def buffer_in_words(self) -> str:
        if lowest := int(self.figures["lowest_ready"]):
            return f"The Fleet never had fewer than {counted(lowest, 'Ready server')}."
        return f"The Fleet fell to 0 Ready servers, and had none for {seconds(self.figures['empty_buffer'])}."

    def percentiles_in_words(self, prefix: str, sentence: str) -> str:
        times = [seconds(self.figures[name]) for name in (f"{prefix}p50", f"{prefix}p99") if name in self.figures]
        return sentence.format(*times) if times else ""

    def idleness_in_words(self, took: float) -> str:
        idle = self.figures["idle_server_hours"]
        average = f"{short_number(round(idle * 3600 / took, 1))} at a time on average"
        return f"Ready servers stood idle for {short_number(idle)} server-hours in {seconds(took)}: {average}."

    def losses_in_words(self) -> str:
        if not (lost := self._lost):
            return "No match was lost."
        more = f" and {len(lost) - _NAMED} more" * (len(lost) > _NAMED)
        subject = "1 match was" if len(lost) == 1 else f"{len(lost)} matches were"
        return f"{subject} lost, on {', '.join(lost[:_NAMED])}{more}."


def seconds(value: float) -> str:
    return f"{value:.0f} s" if value >= 10 else f"{short_number(round(value, 1 if value >= 1 else 2))} s"
