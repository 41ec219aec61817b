"""The exact marks of the known faults that these checks can find."""

from typing import NamedTuple

from agonize.checks.base import Finding, Marks
from agonize.model.view import View

# How long a new set may take over its first status, and the Fleet's controller to see that.
_FIRST_STATUS, _CACHE_LAG = 10.0, 2.0


class StuckFleet(NamedTuple):
    """A Fleet's size or status stays wrong."""

    frozen: bool
    left_alone: bool  # Agones has not done what it does after the step that fails


class StaleSet(NamedTuple):
    """A set's status stays wrong."""

    short: bool
    quota_used_up: bool  # on GameServers
    ever_reported: bool
    written_since: bool  # its servers last changed


class LostWithSet(NamedTuple):
    """A server in use was deleted along with its set."""

    ever_reported: bool
    ever_full: bool
    quota_used_up: bool
    outdated: bool  # the Fleet had another template
    age: float  # of the set, when it was deleted
    reporting_for: float  # how long before that it first reported a server


def _freezes_fleet(finding: Finding, view: View) -> bool:
    return isinstance(facts := finding.facts, StuckFleet) and facts.frozen and facts.left_alone


def _deletes_allocated(finding: Finding, view: View) -> bool:
    """A set that fails to create a server skips its status, and a Fleet deletes an old set that reports none."""
    match finding.facts:
        case StaleSet(short=True, written_since=False) as facts:
            # An observed history shows no quota.
            return facts.quota_used_up or (view.coverage.observed and not facts.ever_reported)
        case LostWithSet(ever_reported=False, ever_full=False, outdated=True) as facts:
            return facts.quota_used_up or view.coverage.observed
    return False


def _deletes_a_new_set(finding: Finding, view: View) -> bool:
    """With no quota in its way, a set still reports its servers only after it has made them."""
    lost = finding.facts
    return (
        isinstance(lost, LostWithSet) and lost.outdated and lost.age < _FIRST_STATUS and lost.reporting_for < _CACHE_LAG
    )


MARKS: dict[str, Marks] = {
    "rollout-freezes-fleet": _freezes_fleet,
    "rollout-deletes-allocated": _deletes_allocated,
    "quick-rollout-deletes-allocated": _deletes_a_new_set,
}
