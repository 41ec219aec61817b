"""Whose failure it is, when no guarantee was broken: the environment's or the test's own."""

from collections.abc import Iterable

from msgspec.structs import replace

from agonize.cluster.kube import ApiError
from agonize.errors import BadInput, SetupError
from agonize.record.recorder import RecordingFailed
from agonize.report.environment import PRECEDENCE, environment, throttling_in
from agonize.report.summary import Cause
from agonize.scenario.game import GameSilent
from agonize.scenario.workspace import Refused, WaitFailed

_EQUIPMENT = (ApiError, RecordingFailed, SetupError)


class OutOfTime(BaseException):
    was_waiting = False  # for the cluster


def cause_of(error: BaseException, troubles: Iterable[Cause] = ()) -> Cause:
    """`troubles` are what was wrong around the test. They explain only a failure that they could have caused."""
    words = str(error).strip().partition("\n")[0]
    last_state = error.last_state if isinstance(error, WaitFailed) else None
    if isinstance(error, BadInput):
        return Cause("test", "input", words)
    if _depends_on_the_cluster(error) and (cause := foremost([*troubles, *throttling_in(str(error))])):
        return replace(cause, last_state=last_state)
    if isinstance(error, _EQUIPMENT) and not (isinstance(error, ApiError) and error.refused):
        return environment("equipment", words)
    if isinstance(error, OutOfTime):
        return Cause("test", "time-limit", words)
    if isinstance(error, AssertionError):
        return Cause("test", "assertion", words, last_state)
    return Cause("test", "error", f"{type(error).__name__}: {words}")


def foremost(troubles: Iterable[Cause]) -> Cause | None:
    return min(troubles, key=lambda cause: PRECEDENCE.index(cause.name), default=None)


def _depends_on_the_cluster(error: BaseException) -> bool:
    if isinstance(error, OutOfTime):
        return error.was_waiting
    waited = (WaitFailed, Refused, GameSilent, TimeoutError, ConnectionError, *_EQUIPMENT)
    return isinstance(error, waited) or (not isinstance(error, AssertionError) and bool(throttling_in(str(error))))
