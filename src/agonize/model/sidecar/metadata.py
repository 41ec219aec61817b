"""A server's labels, annotations and state, as its game sets them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agonize.history.objects import LAST_ALLOCATED_ANNOTATION, GameServer
from agonize.model.sidecar.calls import METADATA_PREFIX, Call, number
from agonize.model.sidecar.spec import Change, Ruling, Spec

# What Kubernetes allows after the slash of a key, and as a label's value.
_NAME = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_KEY_START = METADATA_PREFIX.partition("/")[2]
# Kubernetes limits all of an object's annotations together to twice this.
_LONGEST_ANNOTATION = 128 * 1024


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def is_storable(key: str) -> bool:
    """With the sidecar's prefix before it."""
    return is_name(_KEY_START + key)


class LabelSpec(Spec[str | None]):
    kind = "label"
    last_wins = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.key = METADATA_PREFIX + name

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"

    @property
    def path(self) -> tuple[str, ...]:
        return "metadata", f"{self.kind}s", self.key

    def stored(self, server: GameServer) -> str | None:
        return server.metadata.labels.get(self.key)

    def ruling(self, base: str | None, batch: Sequence[Change], call: Call) -> Ruling:
        change = (Change("set", call.value),)
        if not self._may_hold(call.value):
            return Ruling("refuse", change, "Kubernetes does not allow that value")
        # A key that cannot be stored is reported by itself, with what follows from it.
        plain = isinstance(call.body.get("value"), str) and is_name(self.name) and is_storable(self.name)
        return Ruling("accept" if plain and len(call.value) < _LONGEST_ANNOTATION else "either", change)

    def value(self, base: str | None, batch: Sequence[Change]) -> str | None:
        return batch[-1].argument if batch else base

    def words(self, value: str | None) -> str:
        return "nothing" if value is None else repr(value)

    def _may_hold(self, value: str) -> bool:
        return not value or is_name(value)


class AnnotationSpec(LabelSpec):
    kind = "annotation"

    def stored(self, server: GameServer) -> str | None:
        return server.metadata.annotations.get(self.key)

    def _may_hold(self, value: str) -> bool:
        return True


class Phase(NamedTuple):
    state: str
    last_allocated: str | None = None


class StateSpec(Spec[Phase]):
    """Says only that the last call is written. Which writes need a call is judged from the game's log."""

    kind = "state"
    last_wins = True

    def __str__(self) -> str:
        return "state"

    @property
    def path(self) -> tuple[str, ...]:
        return "status", "state"

    def stored(self, server: GameServer) -> Phase:
        return Phase(server.status.state, server.metadata.annotations.get(LAST_ALLOCATED_ANNOTATION))

    def ruling(self, base: Phase, batch: Sequence[Change], call: Call) -> Ruling:
        seconds = number(call.body.get("seconds", 0))
        plain = call.has_body and call.body.keys() <= {"seconds"} and seconds is not None and 0 <= seconds < 2**31
        return Ruling("accept" if plain else "either", (Change("set", call.name),))

    def value(self, base: Phase, batch: Sequence[Change]) -> Phase:
        return Phase(batch[-1].argument, base.last_allocated) if batch else base

    def gives(self, base: Phase, batch: Sequence[Change], found: Phase) -> bool:
        wanted = self.value(base, batch).state
        if wanted == base.state == "Allocated":  # the SDK's Allocate stamps the time even so
            return found.state == wanted and found.last_allocated != base.last_allocated
        return found.state == wanted or (found.state, wanted) == ("Ready", "RequestReady")

    def words(self, value: Phase) -> str:
        return value.state
