"""Faults that Agones is known to have. `docs/track-record.md` has the command that reproduces each."""

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version


@dataclass(frozen=True)
class KnownFault:
    summary: str
    since: str = "0"
    fixed_in: str | None = None

    def expected_in(self, version: str) -> bool:
        """A development build, such as 1.60.0-dev-abc123, has the faults of its release."""
        try:
            release = Version(version.partition("-")[0])
        except InvalidVersion:
            return self.fixed_in is None
        return Version(self.since) <= release and (self.fixed_in is None or release < Version(self.fixed_in))


KNOWN_FAULTS = {
    "ready-overwrites-allocation": KnownFault("a queued SDK Ready undoes an allocation that came after it"),
    "rollout-freezes-fleet": KnownFault("a Fleet with more Allocated servers than replicas stops at a template edit"),
    "list-capacity-refused": KnownFault("the SDK cannot set a list's capacity", since="1.55.0"),
    "dead-game-stays-allocated": KnownFault("a crashed game is not noticed while another container runs"),
    "false-unallocated": KnownFault("parallel re-allocations are refused although there is room"),
    "long-label-blocks-labels": KnownFault("one SDK label with a long key stops all later ones"),
    "rollout-deletes-allocated": KnownFault("under a quota, a rollout deletes an Allocated server"),
    "label-lock-reopens": KnownFault("an SDK label write brings back values that others have changed"),
    "processor-ignores-required": KnownFault("the processor takes any server for `required` and `preferred`"),
    "lost-reply-repeats-count": KnownFault("a counter's change is applied twice if the API server's reply is lost"),
    "lost-reply-repeats-ready": KnownFault("a Ready whose reply is lost is written again, over an allocation"),
    "stopping-allocator-drops-requests": KnownFault("an allocator exits without finishing the requests that it has"),
}
