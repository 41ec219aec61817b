"""What a fault is."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from agonize.cluster.commands import CommandFailed
from agonize.cluster.kube import ApiError
from agonize.cluster.undo import Undoing
from agonize.errors import RelayDown
from agonize.history.events import Victim

if TYPE_CHECKING:
    from agonize.faults.site import Site

T = TypeVar("T")

_LOOK_EVERY = 0.2


class NotYet(Exception):
    """What was looked for is not there yet. The message says what is."""


class Fault:
    """One way to break something. An object serves once: `choose`, `inject`, `proof`, `undo`, `recovered`."""

    name: str
    action = "other"  # what the checks take it for
    via = "native"
    # False if it is over once it has landed, as a kill is.
    lasts = True
    # True if it shows only in what the scenario does next, so that its proof is due when it is healed.
    lands_on_use = False
    site: "Site"  # set before `choose`

    def choose(self) -> list[Victim]:
        """Pick the victims, and change nothing. May raise `Unsupported`, or `NotYet` to be asked again."""
        return [Victim("Namespace", self.site.namespace, self.site.namespace)]

    def inject(self) -> None:
        raise NotImplementedError

    def proof(self) -> str:
        """What shows that it landed. Raises `NotYet` to be asked again."""
        raise NotImplementedError

    def undo(self) -> None:
        """It is called even if `inject` failed halfway, and again if it raises `NotYet`."""

    def recovered(self) -> None:
        """Raises `NotYet` until the victims work again."""

    def undoings(self) -> list[Undoing]:
        """What a later run must do if this one cannot undo it."""
        return []


def keep_trying(attempt: Callable[[], T], timeout: float, go_on: Callable[[], object] = lambda: None) -> T:
    """Raises `NotYet` with the last complaint. A broken cluster's own errors count as complaints."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return attempt()
        except (NotYet, ApiError, CommandFailed, RelayDown) as error:
            if time.monotonic() >= deadline:
                raise NotYet(f"after {timeout:g} s, {error}" if timeout else str(error)) from None
        go_on()
        time.sleep(_LOOK_EVERY)
