"""When a Schedule policy is in force."""

import math
from datetime import UTC
from zoneinfo import ZoneInfo

import durationpy

from agonize.model.autoscaling.cron import parse_cron
from agonize.model.autoscaling.specs import Json
from agonize.model.stamps import seconds

# Agones begins an active period this long before its cron time, which its docs do not say.
_HEAD_START = 90


def in_force(settings: Json, first: float, last: float) -> set[bool]:
    """What can be true of it at some moment between these Unix times."""
    between = settings.get("between") or {}
    start, end = seconds(between.get("start")) or -math.inf, seconds(between.get("end")) or math.inf
    if last < start or end < first:
        return {False}
    inside = _active(settings.get("activePeriod") or {}, max(first, start), min(last, end))
    return inside | {False} if first < start or end < last else inside


def _active(period: Json, first: float, last: float) -> set[bool]:
    if not period.get("startCron"):
        return {True}
    try:
        cron = parse_cron(period["startCron"])
        zone = UTC if (name := period.get("timezone") or "UTC") == "UTC" else ZoneInfo(name)
        lasts = durationpy.from_str(period["duration"]).total_seconds() if period.get("duration") else math.inf
    except (ValueError, LookupError, OSError, OverflowError):
        return {True, False}
    if cron.fires_between(last - lasts, first, zone):
        return {True}
    return {True, False} if cron.fires_between(first - lasts, last + _HEAD_START, zone) else {False}
