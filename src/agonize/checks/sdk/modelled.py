"""What the checks that ask the model of the sidecar share."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, ClassVar

from agonize.checks.eventual import EventualCheck, Standing
from agonize.history.events import Event, GameServerSeen, PodSeen
from agonize.history.objects import GameServer
from agonize.model.coverage import CUT_SHORT
from agonize.model.quiet import sidecar_free_since
from agonize.model.sidecar.mismatch import Belief, Mismatch
from agonize.model.sidecar.overheard import OverheardCalls
from agonize.model.sidecar.quirks import quirk_of
from agonize.model.sidecar.search import calls_behind, changes_in
from agonize.model.sidecar.sidecars import Debt, Sidecars
from agonize.model.view import Model, View

_REPORTS_EACH = 5


class ModelledCheck(EventualCheck):
    consults: ClassVar[tuple[type[Model], ...]] = (Sidecars, OverheardCalls)
    # The kinds of mismatch that it answers for.
    kinds: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        super().__init__()
        self._reports: Counter[tuple[str, str, str | None]] = Counter()

    def explain(self, mismatch: Mismatch[Any]) -> tuple[str, Iterable[Event]]:
        """A clause that names the server, and the events that prove it."""
        raise NotImplementedError

    def standings(self) -> Iterable[Standing]:
        return ()

    def too_young(self, standing: Standing) -> None:
        self.cannot_see(f"{standing.lapse}, but {standing.excuse}")

    def take_stock(self, now: Event) -> None:
        self._collect(now.time)
        super().take_stock(now)

    def conclude(self) -> None:
        self.view[OverheardCalls].judge_the_rest()
        self._collect(math.inf)
        super().conclude()

    def _collect(self, now: float) -> None:
        sidecars = self.view[Sidecars]
        sidecars.catch_up(now)
        for kind in self.kinds:
            for _ in range(sidecars.judged.pop(kind, 0)):
                self.judged()
            for mismatch in sidecars.mismatches.pop(kind, ()):
                self._report(mismatch, at_the_end=now == math.inf)

    def _report(self, mismatch: Mismatch[Any], *, at_the_end: bool) -> None:
        ref = mismatch.versions[-1].seen.object.ref
        finding, proof = self.explain(mismatch)
        # A version that the watch has yet to show, or a restart, could explain an answer about these.
        rests_on_state = mismatch.kind != "stored" and mismatch.spec.kind in ("counter", "list")
        alike = ref, str(mismatch.spec), quirk_of(mismatch)  # or a known fault could use up the reports
        self._reports[alike] += 1
        if mismatch.after_gap and (rests_on_state or mismatch.kind == "stored"):
            self.cannot_see(f"{finding}, but a gap hides what was stored")
        elif rests_on_state and at_the_end and not self.coverage.ended:
            self.cannot_tell(f"{finding}, but {CUT_SHORT}")
        elif rests_on_state and not all(self.coverage.current(kind.watch) for kind in (GameServerSeen, PodSeen)):
            self.cannot_tell(f"{finding}, but a gap hides what was stored, or a restart of the sidecar")
        elif self._reports[alike] > _REPORTS_EACH:
            self.not_judged("enough has been reported of the same value")
        else:
            self.violated(ref, f"{finding}.", *proof, facts=mismatch)

    def owing(self, debt: Debt) -> Standing:
        sidecar, register, batch = debt
        server, spec, stored = sidecar.server, register.spec, register.versions[-1]
        standing = sidecars_own(self.view, server, "", (stored.seen,), topic=str(spec))
        if calls := calls_behind(batch):
            wanted, more = spec.value(stored.value, changes_in(batch)), len(calls) - 1
            found, wanted_words = spec.words(stored.value), spec.words(wanted)
            fault = (
                "has not been written again" if found == wanted_words else f"is {found} and should be {wanted_words}"
            )
            standing.lapse = (
                f"The {spec} of GameServer {server.object.ref} {fault}, "
                f"though its SDK acknowledged {calls[0]}{f' and {more} more' if more else ''}"
            )
            # Later calls must not restart the clock, but each new version can make the sidecar try again.
            standing.causes, standing.facts = (*calls[0].events, server), Belief(stored.value, batch)
        if register.after_gap:
            standing.excuse, standing.excuse_is_gap, standing.awaited = "a gap hides what was stored", True, False
        return standing


def sidecars_own(
    view: View, server: GameServerSeen, lapse: str, causes: tuple[Event, ...], topic: str = ""
) -> Standing:
    """Of something that a sidecar must do without the controller."""
    return Standing(
        server,
        lapse,
        causes,
        (GameServerSeen, PodSeen),
        topic,
        not_before=sidecar_free_since(server.object, view.faults),
        needs_controller=False,
        skip="" if _serving(view, server.object) else "the server or its Pod was on its way out",
    )


def _serving(view: View, server: GameServer) -> bool:
    return server.live and server.status.state not in ("Unhealthy", "Error") and not view.has_lost_its_pod(server)
