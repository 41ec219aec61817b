"""Short words for the histories of one server's counter and list."""

import pytest
from history_builder import history, server
from sdk_steps import (
    AT_REST,
    players,
    rooms,
    update_players,
    update_rooms,
)

from agonize.checks.judge import judge
from agonize.checks.sdk.conserved import CountersConserved
from agonize.checks.sdk.replies import SdkCallsAccepted, SdkReadsOwnWrites, SdkRepliesTrue

CHECKS = ACCEPTED, REPLIES, READS, CONSERVED = SdkCallsAccepted, SdkRepliesTrue, SdkReadsOwnWrites, CountersConserved


def at(count, op="1", capacity=5):
    return server("Allocated", op=op, **rooms(count, capacity))


def holding(values, op="1"):
    return server("Allocated", op=op, **players(values))


def both(count, values):
    return server("Allocated", op="1", **rooms(count), **players(values))


def up(to, by=1, **options):
    return update_rooms(to, countDiff=by, **options)


def add(value, to="", **options):
    return update_players("add", value, to, **options)


def remove(value, to="", **options):
    return update_players("remove", value, to, **options)


def judged(*steps):
    return judge(history(*steps, *AT_REST), CHECKS)


def rows(table):
    return pytest.mark.parametrize("row", table.values(), ids=table)
