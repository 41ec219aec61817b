"""A call or a stored version that no state of the sidecar explains."""

from collections.abc import Sequence
from typing import Generic, Literal, NamedTuple

from agonize.model.sidecar.calls import Call
from agonize.model.sidecar.search import Batch, Version
from agonize.model.sidecar.spec import Spec, V


class Belief(NamedTuple, Generic[V]):
    base: V
    batch: Batch


Kind = Literal["read", "reply", "refusal", "stored"]


class Mismatch(NamedTuple, Generic[V]):
    kind: Kind
    spec: Spec[V]
    call: Call | None
    # For "stored", it is the last of these. Otherwise the last is the one that the call rested on.
    versions: list[Version[V]]
    # What the sidecar can have held just before, the likeliest first.
    beliefs: list[Belief[V]]
    after_gap: bool
    later: list[Version[V]]  # the next few
    rivals: Sequence[Call] = ()  # of the call
