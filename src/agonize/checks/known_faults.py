"""Faults that Agones is known to have. `docs/track-record.md` has the command that reproduces each."""

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version


@dataclass(frozen=True)
class KnownFault:
    summary: str
    since: str = "0"
    fixed_in: str | None = None
    panic: str = ""  # what Go says, if the fault is a panic

    def expected_in(self, version: str) -> bool:
        """A development build, such as 1.61.0-dev-abc123, comes before its release: it may lack that release's
        fixes, and a fault that is new in it is a regression to report."""
        number, _, suffix = version.partition("-")
        try:
            build = Version(number + ".dev0" * suffix.startswith(("dev", "rc")))
        except InvalidVersion:
            return self.fixed_in is None
        return Version(self.since) <= build and (self.fixed_in is None or build < Version(self.fixed_in))


KNOWN_FAULTS = {
    "ready-overwrites-allocation": KnownFault("a queued SDK Ready undoes an allocation that came after it"),
    "rollout-freezes-fleet": KnownFault(
        "a Fleet with more Allocated servers than replicas stops at a template edit", fixed_in="1.61.0"
    ),
    "list-capacity-refused": KnownFault("the SDK cannot set a list's capacity", since="1.55.0", fixed_in="1.61.0"),
    "dead-game-stays-allocated": KnownFault(
        "a crashed game is not noticed while another container runs", since="1.49.0", fixed_in="1.61.0"
    ),
    "clean-exit-unnoticed": KnownFault(
        "a game that exits with 0 is not noticed while another container runs", since="1.49.0", fixed_in="1.61.0"
    ),
    "early-crash-unnoticed": KnownFault(
        "a crash before Ready is not noticed while another container runs", since="1.49.0", fixed_in="1.62.0"
    ),
    "early-crash-waits-for-resync": KnownFault(
        "a crash before Ready is noticed only at the next resync", since="1.61.0", fixed_in="1.62.0"
    ),
    "host-port-given-twice": KnownFault("a server with many ports gets one host port twice", fixed_in="1.62.0"),
    "declined-scaling-resizes-fleet": KnownFault(
        "a webhook's `scale: false` changes the Fleet's size", fixed_in="1.62.0"
    ),
    "webhook-crashes-controller": KnownFault(
        "a webhook's answer with no `response` crashes the controller",
        fixed_in="1.59.0",
        panic="nil pointer dereference",
    ),
    "capacity-autoscaler-flaps": KnownFault(
        "a Counter or List autoscaler keeps removing the server that it needs", since="1.34.0", fixed_in="1.59.0"
    ),
    "open-ended-schedule-refused": KnownFault("a Schedule with no start or no end is refused"),
    "wasm-state-lost": KnownFault("a Wasm autoscaler starts afresh at every sync", since="1.54.0", fixed_in="1.57.0"),
    "false-unallocated": KnownFault("parallel re-allocations are refused although there is room"),
    "long-label-blocks-labels": KnownFault("one SDK label with a long key stops all later ones"),
    "long-annotation-blocks-annotations": KnownFault("one SDK annotation with a long key stops all later ones"),
    "rollout-deletes-allocated": KnownFault("under a quota, a rollout deletes an Allocated server"),
    "quick-rollout-deletes-allocated": KnownFault("a rollout deletes a set that is new, with its Allocated servers"),
    "label-lock-reopens": KnownFault("an SDK label write brings back values that others have changed"),
    "old-annotation-returns": KnownFault("an SDK annotation write brings back values that others have changed"),
    "processor-ignores-required": KnownFault(
        "the processor takes any server for `required` and `preferred`", since="1.58.0"
    ),
    "lost-reply-repeats-count": KnownFault(
        "a counter's change is applied twice if the API server's reply is lost", since="1.35.0"
    ),
    "counter-update-answers-zeros": KnownFault("the SDK answers a counter's update with zeros", fixed_in="1.54.0"),
    "list-update-answers-empty": KnownFault(
        "the SDK answers an addition or a removal with an empty list", fixed_in="1.53.0"
    ),
    "removal-reply-keeps-value": KnownFault(
        "the reply to a removal still holds a value that was added in the same batch", since="1.53.0"
    ),
    "list-calls-race": KnownFault("calls that change a list at the same time are each checked without the other"),
    "cut-count-refuses-decrement": KnownFault("a count that a smaller capacity has just cut cannot be lowered by one"),
    "cut-count-returns": KnownFault("a count that a smaller capacity has just cut returns with a larger one"),
    "read-misses-written-batch": KnownFault("a call that meets the writing of a batch sees the value from before it"),
    "lost-reply-repeats-ready": KnownFault("a Ready whose reply is lost is written again, over an allocation"),
    "overflow-crashes-controller": KnownFault(
        "the end of a match that `allocationOverflow` has marked can crash the controller",
        since="1.32.0",
        panic="slice bounds out of range",
    ),
    "empty-chain-crashes-controller": KnownFault(
        "a Chain autoscaler with no entries crashes the controller",
        since="1.50.0",
        panic="index out of range [1] with length 1",
    ),
    "strategy-edit-panics-webhook": KnownFault(
        "an edit from Recreate to RollingUpdate panics the webhook", panic="nil pointer dereference"
    ),
    "relisted-server-never-allocated": KnownFault(
        "an allocator never offers a server that got Ready while its watch was down", since="1.35.0"
    ),
    "stopping-allocator-drops-requests": KnownFault(
        "an allocator exits without finishing the requests that it has", since="1.42.0"
    ),
}
