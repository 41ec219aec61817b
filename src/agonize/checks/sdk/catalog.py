"""The checks of this package, in the order of the manual."""

from agonize.checks.base import Check
from agonize.checks.sdk.bounds import CounterBounds
from agonize.checks.sdk.conserved import CountersConserved
from agonize.checks.sdk.health import HealthOnTime
from agonize.checks.sdk.replies import SdkCallsAccepted, SdkReadsOwnWrites, SdkRepliesTrue
from agonize.checks.sdk.shown import SdkShowsServer
from agonize.checks.sdk.states import ReservationEnds, SdkStatesAsked
from agonize.checks.sdk.stored import SdkWritesStored

CHECKS: tuple[type[Check], ...] = (
    SdkCallsAccepted,
    SdkRepliesTrue,
    SdkReadsOwnWrites,
    CountersConserved,
    CounterBounds,
    SdkWritesStored,
    SdkStatesAsked,
    ReservationEnds,
    HealthOnTime,
    SdkShowsServer,
)
