"""One test case, and the attempts that it stands for."""

from typing import Literal

from agonize.triage.readers.values import seconds

_FINAL = ("failure", "error")
_EARLIER = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
_KEPT = 2**16  # of each end of a text


class Part:
    def __init__(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag
        self.message = attributes.get("message", "")[:_KEPT]
        self.type = attributes.get("type", "")[:1000]
        self.text = ""

    def add(self, text: str) -> None:
        self.text += text
        if len(self.text) > 3 * _KEPT:
            self.text = f"{self.text[:_KEPT]}\n{self.text[-_KEPT:]}"


class Case:
    def __init__(self, attributes: dict[str, str]) -> None:
        self.name = attributes.get("name", "")
        self.classname = attributes.get("classname", "")
        self.time = attributes.get("time", "")
        self.not_run = attributes.get("status") in ("notrun", "skipped", "disabled")
        self.parts: list[Part] = []
        self.properties: dict[str, str] = {}

    def tagged(self, *tags: str) -> list[Part]:
        return [part for part in self.parts if part.tag in tags] if self.parts else []

    @property
    def failures(self) -> list[Part]:
        """One for each failed attempt. A failure in the test and an error in its teardown are one."""
        final, earlier = self.tagged(*_FINAL)[:1], self.tagged(*_EARLIER)
        return [*final, *earlier]

    @property
    def last_word(self) -> Literal["passed", "skipped"] | None:
        """Of the attempt that is left after the failed ones."""
        if self.tagged(*_FINAL) and self.properties.get("outcome") != "flaky":
            return None
        if self.not_run or self.tagged("skipped"):
            return None if self.tagged(*_EARLIER) else "skipped"
        return "passed"

    @property
    def seconds_each(self) -> float:
        """The file gives one time for all attempts."""
        return seconds(self.time) / max(len(self.failures) + bool(self.last_word), 1)

    @property
    def printed(self) -> str:
        return "\n".join(part.text for part in self.tagged("system-out", "system-err"))
