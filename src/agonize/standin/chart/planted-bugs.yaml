# The bugs that `--set fault=NAME` plants, each with the check or default budget that must catch it and the scenarios,
# in order, that should expose it. `seconds` limits a scenario that the bug leaves waiting; the default is 50.
skips-request-ready:
  does: The sidecar writes Ready itself.
  check: legal-transitions
  scenarios:
    - e2e/test_game_servers.py::test_server_becomes_ready_and_answers_on_its_host_port[UDP]
port-outside-range:
  does: Host ports come from beyond their range.
  check: ports-in-range
  scenarios:
    - e2e/test_ports.py::test_each_port_comes_from_its_named_range
replaces-lost-pod:
  does: A server whose Pod is gone gets another.
  check: one-pod-per-server
  scenarios:
    - e2e/test_health.py::test_server_whose_pod_is_deleted_turns_unhealthy
    - e2e/test_game_servers.py::test_evicted_server_turns_unhealthy
moves-on-allocation:
  does: An allocation changes the server's node.
  check: address-fixed
  scenarios:
    - e2e/test_ports.py::test_server_needs_no_port
ignores-dead-pod:
  does: A server whose Pod has failed or gone keeps its state.
  check: lost-pod-noticed
  scenarios:
    - e2e/test_crashes.py::test_crash_after_ready[init-Never]
dead-game-unnoticed:
  does: The sidecar keeps the Pod running after its game, and checks no health.
  check: game-alive
  scenarios:
    - e2e/test_crashes.py::test_crash_after_ready[init-Never]
keeps-finalizer:
  does: A deleted server keeps its finalizer.
  check: finalizers-released
  scenarios:
    - e2e/test_ports.py::test_server_needs_no_port
abandons-pod:
  does: A deleted server leaves its Pod running.
  check: no-orphaned-pods
  scenarios:
    - e2e/test_ports.py::test_server_needs_no_port
sidecar-crashes:
  does: The sidecar exits soon after Ready.
  check: components-stable
  scenarios:
    - e2e/test_health.py::test_server_without_health_checks_needs_no_pings
no-compare-and-swap:
  does: Allocations write without comparing versions.
  check: single-allocation
  scenarios:
    - e2e/test_allocation.py::test_concurrent_clients_never_share_a_server_on_any_route[kubernetes]
    - e2e/test_allocation.py::test_concurrent_clients_never_share_a_server
  seconds: 30
allocation-drops-labels:
  does: An allocation does not store its labels.
  check: allocation-stored
  scenarios:
    - e2e/test_allocation.py::test_allocation_hands_out_a_server_until_there_is_none[kubernetes]
replays-ready:
  does: The sidecar writes Ready again once the server is Allocated.
  check: allocation-kept
  scenarios:
    - e2e/test_counters_and_lists.py::test_game_and_allocator_lose_none_of_each_others_updates
  seconds: 20
allocates-two:
  does: Each request takes a second server, and tells of one.
  check: allocation-acknowledged
  scenarios:
    - e2e/test_fleets.py::test_scaling_down_spares_allocated_servers
ignores-match-labels:
  does: Allocations take no notice of matchLabels.
  check: selector-matched
  scenarios:
    - e2e/test_selectors.py::test_selectors_take_only_what_matches_and_are_tried_in_order[rest]
hides-ready-servers:
  does: Requests for a server that has a Pod are refused, after a long search.
  check: ready-allocatable
  scenarios:
    - e2e/test_ports.py::test_server_needs_no_port
  seconds: 90
scales-down-allocated:
  does: Scaling down shuts down servers in use.
  check: allocated-spared
  scenarios:
    - e2e/test_fleets.py::test_scaling_down_spares_allocated_servers
stale-fleet-status:
  does: A Fleet's status never shows its Allocated servers.
  check: status-converges
  scenarios:
    - e2e/test_allocation.py::test_allocation_hands_out_a_server_until_there_is_none[kubernetes]
keeps-unhealthy:
  does: A set does not replace an Unhealthy server.
  check: size-converges
  scenarios:
    - e2e/test_fleets.py::test_fleet_replaces_a_dead_server[crash]
ignores-max-surge:
  does: A rolling update starts all new servers at once.
  check: surge-bounded
  scenarios:
    - e2e/test_rollouts.py::test_rollout_spares_allocated_and_reserved_servers[RollingUpdate]
rollout-never-pauses:
  does: A rolling update gives up all old servers at once.
  check: rollout-pauses
  scenarios:
    - e2e/test_rollouts.py::test_template_that_never_becomes_ready_does_not_empty_the_fleet
  seconds: 20
creates-one-extra:
  does: A set that lacks several servers creates one too many.
  check: replicas-not-exceeded
  scenarios:
    - e2e/test_fleets.py::test_scale_subresource_tells_the_wanted_size_from_the_actual
removes-ready-first:
  does: A set that shrinks keeps the servers that are not Ready.
  check: scale-down-order
  scenarios:
    - e2e/test_fleets.py::test_packed_fleet_gives_up_a_server_that_is_not_ready_first
ignores-max-unavailable:
  does: A rolling update gives up one more server than it may.
  check: unavailable-bounded
  scenarios:
    - e2e/test_rollouts.py::test_rolling_update_keeps_to_the_limits_that_come_with_its_template[3-1]
recreates-too-many:
  does: Recreate leaves no room for Allocated servers.
  check: recreate-clears-first
  scenarios:
    - e2e/test_rollouts.py::test_recreate_gives_up_all_old_servers_without_waiting_for_new_ones
keeps-old-sets:
  does: A Fleet never deletes an old set.
  check: old-sets-deleted
  scenarios:
    - e2e/test_rollouts.py::test_rolling_update_keeps_to_the_limits_that_come_with_its_template[3-1]
drops-overflow:
  does: A new set lacks its Fleet's allocationOverflow.
  check: set-inherits
  scenarios:
    - e2e/test_rollouts.py::test_rolling_update_keeps_to_the_limits_that_come_with_its_template[3-1]
keeps-old-scheduling:
  does: An edit of a Fleet's scheduling does not reach its set.
  check: edits-reach-set
  scenarios:
    - e2e/test_fleets.py::test_new_scheduling_reaches_new_servers_and_replaces_none
rewrites-annotation:
  does: A set gives its servers another `mode` than its template does.
  check: template-followed
  scenarios:
    - e2e/test_fleets.py::test_new_scheduling_reaches_new_servers_and_replaces_none
no-overflow-marks:
  does: Allocated servers beyond the replicas are not marked.
  check: overflow-marked
  scenarios:
    - e2e/test_fleets.py::test_overflow_marks_only_the_matches_that_no_longer_fit
counts-allocations-twice:
  does: A Fleet's status counts each allocation twice.
  check: allocations-counted
  scenarios:
    - e2e/test_allocation.py::test_allocation_hands_out_a_server_until_there_is_none[kubernetes]
exceeds-max-replicas:
  does: A Buffer autoscaler goes one past its maximum.
  check: buffer-policy
  scenarios:
    - e2e/test_autoscalers.py::test_buffer_follows_the_matches_up_to_its_limit_and_back
  seconds: 25
ignores-min-capacity:
  does: Counter and List autoscalers take no notice of minCapacity.
  check: capacity-policy
  scenarios:
    - e2e/test_autoscalers.py::test_capacity_policy_grows_an_empty_fleet_to_its_minimum[Counter]
failure-keeps-figures:
  does: An autoscaler whose policy fails still reports replicas.
  check: policy-error-harmless
  scenarios:
    - e2e/test_autoscalers.py::test_policy_for_a_counter_that_the_fleet_lacks_leaves_it_alone
  seconds: 20
sdk-drops-metadata:
  does: The SDK acknowledges labels and annotations, and stores none.
  check: sdk-writes-stored
  scenarios:
    - e2e/test_game_servers.py::test_game_sets_labels_and_annotations
refuses-reserve:
  does: The SDK refuses Reserve.
  check: sdk-calls-accepted
  scenarios:
    - e2e/test_game_servers.py::test_reserve_expires
stale-reads:
  does: The SDK reads counters and lists from the template.
  check: sdk-reads-own-writes
  scenarios:
    - e2e/test_counters_and_lists.py::test_game_keeps_a_counter_within_its_bounds
overfills-counter:
  does: An allocation counts past the capacity.
  check: counter-bounds
  scenarios:
    - e2e/test_selectors.py::test_counter_and_list_actions_stop_at_the_bounds[kubernetes]
loses-counter-update:
  does: The SDK acknowledges increments, and drops them.
  check: sdk-replies-true
  scenarios:
    - e2e/test_counters_and_lists.py::test_game_and_allocator_lose_none_of_each_others_updates
stores-one-too-many:
  does: The SDK answers an increment rightly, and stores one more.
  check: counters-conserved
  scenarios:
    - e2e/test_counters_and_lists.py::test_game_and_allocator_lose_none_of_each_others_updates
timer-runs-on:
  does: No state call stops the timer of a reservation.
  check: sdk-states-asked
  scenarios:
    - e2e/test_sdk.py::test_each_state_call_stops_the_timer_of_a_reservation
reserves-too-long:
  does: A reservation lasts twice as long as was asked.
  check: reservation-ends
  scenarios:
    - e2e/test_sdk.py::test_reservation_ends_on_time
fails-health-early:
  does: Health checks fail one period too soon.
  check: health-on-time
  scenarios:
    - e2e/test_health.py::test_game_may_miss_all_but_the_last_period_again_and_again[3-2]
hides-labels:
  does: The SDK shows a game its server without the labels.
  check: sdk-shows-server
  scenarios:
    - e2e/test_sdk.py::test_game_reads_and_watches_every_version_of_its_server
tries-selectors-backwards:
  does: An allocation tries its last selector first.
  check: best-server-chosen
  scenarios:
    - e2e/test_selectors.py::test_selectors_take_only_what_matches_and_are_tried_in_order[kubernetes]
refuses-labels:
  does: An allocation that sets labels is refused as invalid.
  check: allocation-validated
  scenarios:
    - e2e/test_allocation.py::test_allocation_hands_out_a_server_until_there_is_none[kubernetes]
adds-to-webhook:
  does: An autoscaler adds one to its webhook's answer.
  check: webhook-policy
  scenarios:
    - e2e/test_autoscaler_stubs.py::test_webhook_sets_the_size
misinforms-webhook:
  does: A webhook is told the wrong namespace.
  check: webhook-requests
  scenarios:
    - e2e/test_autoscaler_stubs.py::test_webhook_is_told_the_fleets_annotations
late-fleet-status:
  does: A Fleet's status comes two minutes late, and is then right.
  budget: status_lag
  scenarios:
    - stress/test_scaling.py::test_fleets_turn_round_in_mid_scale
  seconds: 300
