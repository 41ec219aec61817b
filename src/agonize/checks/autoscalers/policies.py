"""The size that each policy chooses, and that an autoscaler which fails or is gone chooses none."""

from agonize.checks.autoscalers.scalers import ScalerCheck
from agonize.model.autoscaling.rulings import FAILURE, REMOVAL


class BufferPolicy(ScalerCheck):
    name = "buffer-policy"
    promise = "A Buffer autoscaler sizes its Fleet to the Allocated servers plus the buffer, within its limits."
    topics = ("Buffer",)


class CapacityPolicy(ScalerCheck):
    name = "capacity-policy"
    promise = "A Counter or List autoscaler keeps just the servers that its buffer and its limits call for."
    topics = ("Counter", "List")


class WebhookPolicy(ScalerCheck):
    name = "webhook-policy"
    promise = "A Webhook autoscaler gives its Fleet the size that the webhook answers, unless that declines to scale."
    topics = ("Webhook",)


class WasmPolicy(ScalerCheck):
    name = "wasm-policy"
    promise = "A Wasm autoscaler gives its Fleet the size that the named function returns, from its config and state."
    topics = ("Wasm",)


class SchedulePolicy(ScalerCheck):
    name = "schedule-policy"
    promise = "A Schedule autoscaler applies its policy while the schedule is in force, and at no other time."
    topics = ("Schedule",)


class ChainPolicy(ScalerCheck):
    name = "chain-policy"
    promise = "A Chain autoscaler applies the first entry that is in force and works, and says which that was."
    topics = ("Chain",)


class PolicyErrorHarmless(ScalerCheck):
    name = "policy-error-harmless"
    promise = "An autoscaler whose policy fails leaves its Fleet alone, and says that it is unable to scale."
    topics = (FAILURE,)


class RemovedAutoscalerIdle(ScalerCheck):
    name = "removed-autoscaler-idle"
    promise = "An autoscaler that has been deleted, or given another Fleet, leaves its old Fleet alone."
    topics = (REMOVAL,)
