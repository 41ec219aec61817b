"""Guarantees about what a game asks of its sidecar, counters and lists included."""

from agonize.checks.sdk.accepted import SdkCallsAccepted
from agonize.checks.sdk.bounds import CounterBounds
from agonize.checks.sdk.conserved import CountersConserved
from agonize.checks.sdk.reads import SdkReadsOwnWrites
from agonize.checks.sdk.stored import SdkWritesStored

CHECKS = (SdkWritesStored, SdkCallsAccepted, SdkReadsOwnWrites, CounterBounds, CountersConserved)
