"""Corruptions for the checks of autoscalers."""

import stories
from agones_model import shapes
from agones_model.autoscalers import Size
from corruptions import IN_STEP, bug_caught_by, caught_by


def _one_too_many(user, broken, story):
    """The autoscaler is wrong throughout, and its status and its Fleet agree with each other."""
    controller = user.cluster.autoscalers
    decide = controller.decide

    def wrongly(policy, fleet, scaler):
        size = decide(policy, fleet, scaler)
        return size._replace(replicas=size.replicas + (policy is scaler["spec.policy"]))

    with broken(controller, decide=wrongly):
        story(user)


@bug_caught_by("buffer-policy")
def a_buffer_is_too_large(user, broken):
    _one_too_many(user, broken, stories.a_buffer)


@bug_caught_by("capacity-policy")
def a_counter_has_too_much_room(user, broken):
    with broken(user.cluster.autoscalers, decide=lambda *arguments: Size(4)):
        stories.a_counter_policy(user)


@bug_caught_by("webhook-policy")
def a_webhook_is_misheard(user, broken):
    _one_too_many(user, broken, stories.a_webhook)


@bug_caught_by("wasm-policy")
def a_module_is_misheard(user, broken):
    _one_too_many(user, broken, stories.a_wasm_module)


@caught_by("schedule-policy", stories.a_schedule)
def a_schedule_is_applied_before_its_start(lines):
    later = {"schedule": {"between": {"start": shapes.stamp(500)}}}
    lines.change(*lines.places("fleetautoscaler"), object={"spec": {"policy": later}})


@caught_by("chain-policy", stories.a_chain)
def a_chain_passes_over_an_entry_that_works(lines):
    *rest, third, fourth = lines[lines.first("fleetautoscaler")]["object"]["spec"]["policy"]["chain"]
    lines.change(*lines.places("fleetautoscaler"), object={"spec": {"policy": {"chain": [*rest, fourth, third]}}})


@caught_by("policy-error-harmless", stories.a_failing_webhook)
def a_failure_empties_the_fleet(lines):
    lines.follow(lines.last("fleet"), 20, object={"spec": {"replicas": 0}})


@caught_by("removed-autoscaler-idle", stories.a_deleted_autoscaler)
def a_deleted_autoscaler_still_resizes(lines):
    resize = lines[lines.last("fleet")]
    late = lines[lines.last("fleetautoscaler", change="deleted")]["time"] + 45
    lines.follow(lines.last("fleet"), late - resize["time"], object={"spec": {"replicas": 5}})


@caught_by("webhook-requests", stories.a_webhook)
def a_webhook_is_told_a_wrong_status(lines):
    lines.change(lines.places("webhook")[5], request={"request": {"status": {"allocatedReplicas": 7}}})


@caught_by("scale-time-recorded", stories.a_buffer, lag=IN_STEP)
def a_resize_is_never_reported(lines):
    lines.drop(*lines.places("fleetautoscaler", change="modified"))


@caught_by("scale-time-recorded", stories.a_buffer)
def the_time_moves_without_a_resize(lines):
    place = lines.last("fleetautoscaler")
    lines.follow(place, 10, object={"status": {"lastScaleTime": shapes.stamp(lines[place]["time"] + 10)}})


@caught_by("sync-interval", stories.a_webhook)
def an_autoscaler_ignores_its_interval(lines):
    lines.change(*lines.places("fleetautoscaler"), object={"spec": {"sync": {"fixedInterval": {"seconds": 5}}}})


@caught_by("defaults-valid", stories.a_buffer)
def a_default_gets_an_autoscaler_refused(lines):
    asked = next(each for each in lines if each["type"] == "invoke" and each["target"]["kind"] == "FleetAutoscaler")
    answer = next(
        place
        for place, each in enumerate(lines)
        if each["type"] == "complete" and each["operation"] == asked["operation"]
    )
    lines.change(
        answer, outcome="failed", error="422: invalid: spec.period: Invalid value: 0: spec.period in body should be 1"
    )
