"""The Schedule and Chain policies."""

import pytest
from autoscaler_builder import (
    AT_REST,
    LATER,
    STARTED,
    STUB,
    answer,
    assert_judged,
    autoscaler,
    buffer,
    fleet,
    moment,
    policy,
    repeated,
    row,
    unable,
    webhook,
)
from history_builder import CUT, SETTLED, table, wait

from agonize.checks.autoscalers.policies import ChainPolicy, PolicyErrorHarmless, SchedulePolicy
from agonize.model.autoscaling.schedule import in_force

YES, NO, EITHER = {True}, {False}, {True, False}


@pytest.mark.parametrize(
    ("cron", "duration", "zone", "possible"),
    [
        ("", "1s", "", YES),
        ("50 11 * * *", "20m", "", YES),
        ("50 11 * * *", "5m", "", NO),
        ("50 11 * * *", "10m5s", "", EITHER),
        ("1 12 * * *", "1h", "", EITHER),
        ("2 12 * * *", "1h", "", NO),
        ("2 12 * * *", "", "", YES),
        ("0 0 30 2 *", "", "", NO),
        ("35 17 * * *", "20m", "Asia/Kathmandu", YES),
        ("50 11 * * *", "20m", "Asia/Kathmandu", NO),
        ("5/15 9-11 ? MAR mon-wed", "20m", "", YES),
        ("* * * * 0,6", "48h", "", NO),
        ("* * 9 * 3", "1h", "", YES),
        ("* * */2 * 3", "1h", "", YES),
        ("* * 9 * *", "1h", "", NO),
        ("@daily", "13h", "", YES),
        ("@weekly", "13h", "", NO),
        ("@every 1h", "1m", "", EITHER),
        ("50 11 * * *", "5m", "Nowhere/Land", EITHER),
    ],
)
def test_active_periods_on_a_wednesday_at_noon(cron, duration, zone, possible):
    settings = {"activePeriod": {"startCron": cron, "duration": duration, "timezone": zone}}

    assert in_force(settings, STARTED, STARTED + 10) == possible


def schedule(start=-600, end=600, inner=None):
    return policy("Schedule", {"between": {"start": moment(start), "end": moment(end)}, "policy": inner or buffer()})


def applied(policy, size=2, **more):
    return fleet(size), autoscaler(policy, size, **more)


SOON, OVER = schedule(start=20), schedule(end=5)


@table(
    row("in force", fleet(0), autoscaler(schedule()), *applied(schedule()), *AT_REST, verdict="valid"),
    row("a wrong size", fleet(0), autoscaler(schedule()), fleet(3), CUT, verdict="invalid", says="gives 2"),
    row("never applied", fleet(0), autoscaler(schedule()), *AT_REST, verdict="invalid", says="should be 2"),
    row("not yet", fleet(0), autoscaler(SOON), SETTLED, verdict="valid"),
    row("too early", fleet(0), autoscaler(SOON), wait(10), fleet(2), CUT, verdict="invalid", says="not in force"),
    row("within the clocks' error", fleet(0), autoscaler(SOON), wait(18), *applied(SOON), SETTLED, verdict="valid"),
    row(
        "the cluster's clock is ahead", fleet(0), autoscaler(SOON, created=19), *applied(SOON), SETTLED, verdict="valid"
    ),
    row("just begun", fleet(0), autoscaler(SOON), *AT_REST, verdict="valid"),
    row("long begun", fleet(0), autoscaler(SOON), wait(30), *AT_REST, verdict="invalid"),
    row("over, and unable", *applied(OVER), wait(5), unable(OVER), *AT_REST, verdict="valid"),
    row("over, with its last status", *applied(OVER), wait(9), *AT_REST, verdict="valid"),
    row("a last sync is seen late", fleet(0), autoscaler(OVER), wait(20), *applied(OVER), SETTLED, verdict="valid"),
    row("too late", fleet(0), autoscaler(OVER), wait(50), fleet(2), CUT, verdict="invalid", says="not in force"),
    row("it names its inner policy", *applied(schedule(), lastAppliedPolicy="Buffer"), *AT_REST, verdict="invalid"),
)
def test_schedule_policy(steps, verdict, says):
    assert_judged(SchedulePolicy, steps, verdict, says)


def chain(**entries):
    return policy("Chain", [{"id": name.strip("_"), **entry} for name, entry in entries.items()])


def chose(policy, size, name):
    return STUB, fleet(size), autoscaler(policy), autoscaler(policy, size, lastAppliedPolicy=name)


NO_KEY = policy("List", {"key": "absent", "bufferSize": 1, "maxCapacity": 9})
DEEP = chain(a=NO_KEY, b=schedule(start=600), c=schedule(inner=NO_KEY), d=schedule(inner=buffer(3)), e=buffer(4))
ASKING = chain(ask=webhook("/size"), usual=buffer(4))
FOREIGN = chain(ask=policy("Webhook", {"url": "elsewhere"}), usual=buffer(4))
ENDING = chain(launch=OVER, usual=buffer(4))


@table(
    row("the first that applies", *chose(DEEP, 3, "Chain:d:Schedule"), *AT_REST, verdict="valid"),
    row("a later one", fleet(0), autoscaler(DEEP), fleet(4), CUT, verdict="invalid", says="gives 3"),
    row("one that is not in force", fleet(0), autoscaler(DEEP), fleet(2), CUT, verdict="invalid"),
    row("another's name", *chose(DEEP, 3, "Chain:e:Buffer"), *LATER, verdict="invalid", says="'Chain:d:Schedule'"),
    row("it stops at a failure", fleet(0), autoscaler(DEEP), *AT_REST, verdict="invalid", says="ableToScale"),
    row("no id, as the docs say", *chose(chain(_=buffer()), 2, "Chain:0:Buffer"), SETTLED, verdict="valid"),
    row("no id, as Agones has it", *chose(chain(_=buffer()), 2, "Chain::Buffer"), SETTLED, verdict="valid"),
    row("the webhook is not reached", *chose(ASKING, 4, "Chain:usual:Buffer"), *AT_REST, verdict="valid"),
    row(
        "it answers, and is passed over",
        *(*chose(ASKING, 4, "Chain:usual:Buffer"), *repeated(lambda: answer("/size", 1), 40), SETTLED),
        verdict="invalid",
        says="should be 1",
    ),
    row("a foreign webhook", *chose(FOREIGN, 9, "Chain:ask:Webhook"), *AT_REST, verdict="not-checked"),
    row("the entry behind it", *chose(FOREIGN, 9, "Chain:usual:Buffer"), *LATER, verdict="invalid"),
    row("an entry outlives its end", *chose(ENDING, 2, "Chain:launch:Schedule"), wait(9), *AT_REST, verdict="invalid"),
)
def test_chain_policy(steps, verdict, says):
    assert_judged(ChainPolicy, steps, verdict, says)


HOPELESS = chain(a=NO_KEY, b=schedule(inner=NO_KEY))


@table(
    row("it says so", fleet(2), autoscaler(HOPELESS, 2), unable(HOPELESS), SETTLED, verdict="valid"),
    row("it empties the Fleet", fleet(2), autoscaler(HOPELESS), fleet(0), CUT, verdict="invalid"),
)
def test_a_chain_whose_entries_all_fail(steps, verdict, says):
    assert_judged(PolicyErrorHarmless, steps, verdict, says)
