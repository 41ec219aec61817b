"""Everything that the harness does goes into the history twice: before it is sent, and with its outcome."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from agonize.cluster.kube import ApiError, Json
from agonize.history.events import Completed, Invoked, Outcome, Target
from agonize.record.recorder import Recorder


@dataclass
class Ending:
    """The body of an operation fills this in. An exception overrules it."""

    outcome: Outcome = "ok"
    result: Json = field(default_factory=dict)
    error: str = ""


class Operations:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._numbers = itertools.count(1)

    def new_id(self) -> str:
        return f"op-{next(self._numbers)}"

    @contextmanager
    def perform(
        self, action: str, target: Target, request: Json, operation: str = "", route: str = ""
    ) -> Iterator[Ending]:
        operation = operation or self.new_id()
        self._recorder.record(Invoked(operation, action, target, request, route=route))
        # Nothing may be done that has not been recorded.
        self._recorder.raise_if_failed()
        ending = Ending()
        try:
            yield ending
        except BaseException as error:
            refused = isinstance(error, ApiError) and error.refused
            complaint = str(error).partition("\n")[0] or type(error).__name__
            self._recorder.record(Completed(operation, "failed" if refused else "unknown", error=complaint))
            raise
        self._recorder.record(Completed(operation, ending.outcome, ending.result, ending.error))
