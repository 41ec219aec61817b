"""The exact marks of the known faults that these checks can find."""

import math

from agonize.checks.base import Finding, Marks
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.checks.servers.losses import UnnoticedExit, seconds_of_health_checks
from agonize.checks.servers.ports import PortGivenTwice
from agonize.checks.servers.refusals import Blame
from agonize.checks.servers.stability import SURVIVED_PANIC, Crash
from agonize.model.fleets.lag import WORST_SKEW
from agonize.model.states import IN_SERVICE
from agonize.model.view import View

_PANIC_CODE = 2


def _unwatched_exit(finding: Finding) -> UnnoticedExit | None:
    """No missed ping could reveal it, since the first probe comes up to a period after the initial delay."""
    facts = finding.facts
    if isinstance(facts, UnnoticedExit) and seconds_of_health_checks(facts) <= facts.server.spec.health.period_seconds:
        return facts
    return None


def _clean_exit_unnoticed(finding: Finding, view: View) -> bool:
    facts = _unwatched_exit(finding)
    return facts is not None and facts.end.exit_code == 0


def _early_crash_unnoticed(finding: Finding, view: View) -> bool:
    facts = _unwatched_exit(finding)
    return facts is not None and bool(facts.end.exit_code) and facts.server.status.state not in IN_SERVICE


def _dead_game_stays_allocated(finding: Finding, view: View) -> bool:
    facts = _unwatched_exit(finding)
    return facts is not None and bool(facts.end.exit_code) and facts.server.status.state in IN_SERVICE


def _host_port_given_twice(finding: Finding, view: View) -> bool:
    """Agones keeps a copy of the range for each node. When one runs out, it goes on with the next."""
    facts = finding.facts
    if not isinstance(facts, PortGivenTwice) or facts.ends is None:
        return False
    first, last = facts.ends
    copies_needed = math.ceil((facts.held_by_others + len(facts.numbers)) / (last - first + 1))
    copies_used, drawn = 1, set[int]()
    for number in facts.numbers:
        if number in drawn:
            copies_used, drawn = copies_used + 1, set()
        drawn.add(number)
    return copies_used <= copies_needed and all(first <= number <= last for number in facts.numbers)


def _panic_of_the_controller(finding: Finding, fault: str) -> Crash | None:
    """Where the history has the lines that it logged, each must be that fault's."""
    crash = finding.facts
    if isinstance(crash, Crash) and crash.role == "controller" and (crash.exit_code == _PANIC_CODE or crash.panics):
        return crash if all(KNOWN_FAULTS[fault].panic in line for line in crash.panics) else None
    return None


def _webhook_crashes_controller(finding: Finding, view: View) -> bool:
    crash = _panic_of_the_controller(finding, "webhook-crashes-controller")
    return (
        crash is not None
        and crash.calls_a_webhook
        and crash.responses != {True}
        # Any nil pointer looks the same from outside, so one in a release that has the fix is another.
        and KNOWN_FAULTS["webhook-crashes-controller"].expected_in(view.coverage.header.system.get("version", ""))
    )


def _overflow_crashes_controller(finding: Finding, view: View) -> bool:
    """It takes as many servers to mark as the set's status says, from a list that no longer has them."""
    crash = _panic_of_the_controller(finding, "overflow-crashes-controller")
    return crash is not None and any(crash.time - each <= WORST_SKEW for each in crash.overcounts)


def _empty_chain_crashes_controller(finding: Finding, view: View) -> bool:
    crash = _panic_of_the_controller(finding, "empty-chain-crashes-controller")
    return crash is not None and crash.has_an_empty_chain


def _strategy_edit_panics_webhook(finding: Finding, view: View) -> bool:
    """Only a new Fleet gets the defaults, and the validation of an edit takes them for granted."""
    crash, words = finding.facts, KNOWN_FAULTS["strategy-edit-panics-webhook"].panic
    if not (isinstance(crash, Crash) and crash.role == "extensions" and crash.since_bare_strategy <= WORST_SKEW):
        return False
    return bool(crash.panics) and all(SURVIVED_PANIC in line and words in line for line in crash.panics)


def _open_ended_schedule_refused(finding: Finding, view: View) -> bool:
    """Go writes a time that is not set as null, where the CRD takes only a string."""
    blame = finding.facts
    return isinstance(blame, Blame) and all(
        field.endswith((".between.start", ".between.end")) and value == '"null"'
        for field, value in blame.values.items()
    )


MARKS: dict[str, Marks] = {
    "clean-exit-unnoticed": _clean_exit_unnoticed,
    "early-crash-unnoticed": _early_crash_unnoticed,
    "dead-game-stays-allocated": _dead_game_stays_allocated,
    "host-port-given-twice": _host_port_given_twice,
    "open-ended-schedule-refused": _open_ended_schedule_refused,
    "webhook-crashes-controller": _webhook_crashes_controller,
    "overflow-crashes-controller": _overflow_crashes_controller,
    "empty-chain-crashes-controller": _empty_chain_crashes_controller,
    "strategy-edit-panics-webhook": _strategy_edit_panics_webhook,
}
