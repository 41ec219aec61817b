"""What the readers find in a source of test results, and the store keeps."""

from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from agonize.errors import BadInput
from agonize.triage.signatures import signature_of


class ReadAttempt(Struct, kw_only=True):
    """One try of one test. A rerun is another."""

    test: str
    package: str = ""
    outcome: Literal["passed", "failed", "skipped"]
    parent: bool = False  # it has subtests, and if it failed, then only because one of them did
    seconds: float = 0.0
    labels: dict[str, str] = {}
    # Of a failure. One that only passes on a subtest's has none.
    signature: str | None = None
    reason: str | None = None
    excerpt: str = ""  # the lines that the reason was taken from, unmasked
    # Only our own runs know these.
    cause: str | None = None
    quarantined: bool = False

    def failing(self, reason: str, excerpt: str) -> Self:
        return replace(self, outcome="failed", signature=signature_of(reason), reason=reason, excerpt=excerpt)


class PackageFailure(Struct, kw_only=True):
    """A failure that belongs to no test, such as a build's."""

    package: str
    signature: str
    reason: str
    excerpt: str = ""
    seconds: float = 0.0
    labels: dict[str, str] = {}

    @classmethod
    def of(cls, package: str, reason: str, excerpt: str, labels: dict[str, str], seconds: float = 0.0) -> Self:
        signature = signature_of(reason)
        return cls(package=package, signature=signature, reason=reason, excerpt=excerpt, seconds=seconds, labels=labels)


class Source(Struct, kw_only=True):
    """What is known of the whole, once it has been read. It is the last record."""

    format: str
    digest: str  # of what it says, so the same however it was saved
    when: float | None = None  # seconds since 1970, if it tells
    standin: bool = False
    lists_passes: bool = True  # without them, as in a pasted failure, there is no rate
    unread: list[str] = []  # what could not be read, a sentence each


ResultRecord = ReadAttempt | PackageFailure
Record = ResultRecord | Source


class NoTests(BadInput):
    """It could be read, and is something else."""
