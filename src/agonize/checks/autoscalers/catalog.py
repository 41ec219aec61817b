"""The checks of this package, in the order of the manual."""

from agonize.checks.autoscalers.policies import (
    BufferPolicy,
    CapacityPolicy,
    ChainPolicy,
    PolicyErrorHarmless,
    RemovedAutoscalerIdle,
    SchedulePolicy,
    WasmPolicy,
    WebhookPolicy,
)
from agonize.checks.autoscalers.requests import WebhookRequests
from agonize.checks.autoscalers.rhythm import SyncInterval
from agonize.checks.autoscalers.stamps import ScaleTimeRecorded
from agonize.checks.base import Check

CHECKS: tuple[type[Check], ...] = (
    BufferPolicy,
    CapacityPolicy,
    WebhookPolicy,
    WasmPolicy,
    SchedulePolicy,
    ChainPolicy,
    PolicyErrorHarmless,
    RemovedAutoscalerIdle,
    WebhookRequests,
    ScaleTimeRecorded,
    SyncInterval,
)
