"""The checks of this package, in the order of the manual."""

from agonize.checks.base import Check
from agonize.checks.sdk.accepted import SdkCallsAccepted
from agonize.checks.sdk.bounds import CounterBounds
from agonize.checks.sdk.conserved import CountersConserved
from agonize.checks.sdk.reads import SdkReadsOwnWrites
from agonize.checks.sdk.stored import SdkWritesStored

CHECKS: tuple[type[Check], ...] = (
    SdkWritesStored,
    SdkCallsAccepted,
    SdkReadsOwnWrites,
    CounterBounds,
    CountersConserved,
)
