"""FleetAutoscalers with Schedule and Chain policies, and the bounds of every policy's settings."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from agonize import Refused

# Removing an autoscaler can stall those of other namespaces: see docs/track-record.md.
pytestmark = [pytest.mark.component("autoscalers"), pytest.mark.disruptive]

UNABLE = {"ableToScale": False, "desiredReplicas": 0}


def buffer(size, least=0, most=10):
    return {"type": "Buffer", "buffer": {"bufferSize": size, "minReplicas": least, "maxReplicas": most}}


def capacity(kind, size, least=0, most=100, key="slots"):
    return {"type": kind, kind.lower(): {"key": key, "bufferSize": size, "minCapacity": least, "maxCapacity": most}}


def schedule(policy, start=-60, end=3600, **period):
    """Eligible between these many seconds from now."""
    start, end = ((datetime.now(UTC) + timedelta(seconds=each)).isoformat(timespec="seconds") for each in (start, end))
    settings = {"between": {"start": start, "end": end}, "activePeriod": period, "policy": policy}
    return {"type": "Schedule", "schedule": settings}


def daily(minutes_from_now, zone=UTC):
    moment = datetime.now(zone) + timedelta(minutes=minutes_from_now)
    return f"{moment.minute} {moment.hour} * * *"


def chain(**entries):
    return {"type": "Chain", "chain": [{"id": name, **policy} for name, policy in entries.items()]}


def edit(autoscaler, policy):
    return autoscaler.patch({"spec": {"policy": policy}})


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
@pytest.mark.gates(CountsAndLists=True, ScheduledAutoscaler=True)
def test_policies_are_refused_beyond_their_bounds_and_accepted_at_them(agones, podless_fleet, refuses):
    fleet = podless_fleet()
    service = {"service": {"name": "absent", "namespace": agones.namespace}}
    wrong = [
        (buffer(2, least=5, most=4), "minReplicas"),
        (buffer(3, least=2), "minReplicas"),
        (buffer("20%"), "minReplicas"),
        (buffer("0%", least=1), "bufferSize"),
        *(({"type": kind}, "missing") for kind in ("Buffer", "Counter", "List", "Webhook", "Schedule")),
        ({"type": "Webhook", "webhook": service | {"url": f"http://absent.{agones.namespace}.svc"}}, "url"),
        ({"type": "Webhook", "webhook": service | {"caBundle": "bm8gUEVN"}}, "caBundle"),
        (schedule(buffer(1), start=-600, end=-300), "between.end"),
        (schedule(buffer(1), start=600, end=300), "between"),
        (schedule(buffer(1), startCron="61 * * * *"), "startCron"),
        (schedule(buffer(1), startCron="CRON_TZ=UTC 0 * * * *"), "startCron"),
        (schedule(buffer(1), duration="a while"), "duration"),
        (schedule(buffer(1), timezone="Nowhere/Land"), "timezone"),
        ({"type": "Chain", "chain": [{"id": "twin", **buffer(1)}] * 2}, "unique"),
        (chain(first=buffer(1), second=buffer(0)), "bufferSize"),
    ]
    for kind in ("Counter", "List"):
        wrong += [
            (capacity(kind, 0), "bufferSize"),
            (capacity(kind, "100%", least=1), "bufferSize"),
            (capacity(kind, "20%"), "minCapacity"),
            (capacity(kind, 5, least=4), "minCapacity"),
            (capacity(kind, 2, least=5, most=4), "minCapacity"),
            (capacity(kind, 5, most=4), "maxCapacity"),
        ]

    refuses(lambda policy: agones.autoscaler(fleet, policy), wrong)
    with pytest.raises(Refused, match="seconds"):
        agones.autoscaler(fleet, buffer(1), every=-1)

    autoscaler = agones.autoscaler(fleet, buffer("1%", least=1))
    for policy in (buffer("99%", least=1), capacity("Counter", 3, 3, 3), capacity("List", 3, 3, 3), buffer(3, 3, 3)):
        edit(autoscaler, policy)
    autoscaler.shows(status={"desiredReplicas": 3, "scalingLimited": False})


@pytest.mark.pods(0)
@pytest.mark.gates(ScheduledAutoscaler=True)
def test_schedule_applies_only_from_its_start(agones, podless_fleet):
    fleet = podless_fleet(1).ready()
    policy = schedule(buffer(1, least=2), start=6, timezone="UTC", startCron="* * * * *", duration="1h")

    autoscaler = agones.autoscaler(fleet, policy)

    autoscaler.shows(status={"desiredReplicas": 2, "scalingLimited": True, "lastAppliedPolicy": "Schedule"})
    assert datetime.now(UTC) >= datetime.fromisoformat(policy["schedule"]["between"]["start"])


@pytest.mark.pods(0)
@pytest.mark.gates(ScheduledAutoscaler=True)
def test_schedule_applies_from_its_cron_time_for_its_duration(agones, podless_fleet):
    another_day = f"* * * * {(datetime.now(UTC).isoweekday() + 3) % 7}"
    not_in_force = {
        "over": schedule(buffer(6), startCron=daily(-10), duration="7m"),
        "soon": schedule(buffer(7), startCron=daily(8), duration="1h"),
        "weekly": schedule(buffer(8), startCron=another_day, duration="1h"),
        "next-year": schedule(buffer(9), start=365 * 86400, end=366 * 86400),
    }
    in_force = {
        "under-way": schedule(buffer(1), startCron=daily(-10), duration="20m"),
        "endless": schedule(buffer(2), startCron=daily(600)),
        "no-cron": schedule(buffer(3), duration="1s"),
    }

    scalers = {
        name: agones.autoscaler(podless_fleet(), chain(**not_in_force, **{name: policy}, usual=buffer(5)))
        for name, policy in in_force.items()
    }

    for name, autoscaler in scalers.items():
        assert autoscaler.shows(status={"ableToScale": True}).status["lastAppliedPolicy"] == f"Chain:{name}:Schedule"


@pytest.mark.pods(0)
@pytest.mark.gates(ScheduledAutoscaler=True)
def test_schedule_reads_its_cron_time_in_its_time_zone(agones, podless_fleet):
    nepal = timezone(timedelta(hours=5, minutes=45))
    entries = {
        name: schedule(buffer(size), timezone="Asia/Kathmandu", startCron=daily(-10, zone), duration="30m")
        for name, size, zone in (("utc", 3, UTC), ("local", 2, nepal))
    }

    try:
        autoscaler = agones.autoscaler(podless_fleet(), chain(**entries, usual=buffer(1)))
    except Refused as refusal:
        if "unknown time zone" in str(refusal):
            pytest.skip("these images of Agones have no time zone database")
        raise

    assert autoscaler.shows(status={"ableToScale": True}).status["lastAppliedPolicy"] == "Chain:local:Schedule"


@pytest.mark.pods(1)
@pytest.mark.gates(CountsAndLists=True, ScheduledAutoscaler=True)
def test_chain_falls_through_to_the_first_entry_that_applies(agones, podless_fleet):
    stub, fleet = agones.stub(), podless_fleet()
    failing = {
        "no-key": capacity("Counter", 5),
        "no-key-today": schedule(capacity("List", 5)),
        "broken": stub.webhook("/fail"),
    }

    autoscaler = agones.autoscaler(fleet, chain(**failing, asked=stub.webhook("/replicas/4"), usual=buffer(1)))
    autoscaler.shows(status={"desiredReplicas": 4, "lastAppliedPolicy": "Chain:asked:Webhook"})

    edit(autoscaler, chain(**failing)).shows(status=UNABLE)

    edit(autoscaler, chain(**failing, launch=schedule(buffer(2, least=3)), usual=buffer(1)))
    autoscaler.shows(
        status={"desiredReplicas": 3, "scalingLimited": True, "lastAppliedPolicy": "Chain:launch:Schedule"}
    )

    edit(autoscaler, chain(launch=schedule(buffer(2, least=3), end=5), usual=buffer(1), never=buffer(5)))
    autoscaler.shows(status={"desiredReplicas": 1, "lastAppliedPolicy": "Chain:usual:Buffer"})

    # Only the id differs. It also drops the schedule that has ended, with which the clean-up's edit would be refused.
    edit(autoscaler, chain(renamed=buffer(1))).shows(status={"lastAppliedPolicy": "Chain:renamed:Buffer"})
