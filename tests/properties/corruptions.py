"""The two ways to get a wrong history from a legal story: edit what was recorded, or break the model as it runs."""

from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from functools import cache
from random import Random
from typing import NamedTuple

from agones_model.cluster import Cluster
from agones_model.recording import recorded
from agones_model.store import merged
from agones_model.user import User


class Corruption(NamedTuple):
    name: str
    check: str
    story: Callable
    edit: Callable | None
    lag: float  # the most for a watch

    def legal(self, seed):
        return _legal(self.story, self.edit is None, seed, self.lag)

    def corrupted(self, seed):
        if self.edit is None:
            return _told(self.story, seed, self.lag, _replaced)
        self.edit(lines := Lines(self.legal(seed), Random(seed)))
        return lines


CORRUPTIONS: list[Corruption] = []
# For what is proved only if the watches show a cause before its effect, such as a server's end before its Pod's.
IN_STEP = 0.005


def caught_by(check, story, lag=1):
    """Of a function that edits the story's `Lines`."""

    def register(edit):
        CORRUPTIONS.append(Corruption(edit.__name__, check, story, edit, lag))
        return edit

    return register


def bug_caught_by(check, lag=1):
    """Of a story that also takes `broken`. Within `with broken(part, method=wrong)`, Agones does the wrong thing.

    The same story is legal when `broken` does nothing.
    """

    def register(story):
        CORRUPTIONS.append(Corruption(story.__name__, check, story, None, lag))
        return story

    return register


def nothing(*arguments):
    pass


@contextmanager
def _replaced(part, **methods):
    vars(part).update(methods)
    yield
    for name in methods:
        delattr(part, name)


@cache
def _legal(story, takes_broken, seed, lag):
    return _told(story, seed, lag, *[lambda part, **methods: nullcontext()] * takes_broken)


def _told(story, seed, lag, *broken):
    """Caches and watches lag less than in the legal histories, where they leave some choices open."""
    random = Random(seed)
    user = User(Cluster(random, random.choice([0.01, 0.3])))
    story(user, *broken)
    user.finish()
    return recorded(user.store.log, random, lag)


def state(name):
    return {"status": {"state": name}}


def _holds(found, wanted):
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(_holds(found.get(key), value) for key, value in wanted.items())
    return found == wanted


class Lines(list):
    def __init__(self, lines, random):
        super().__init__(lines)
        self._random = random

    def places(self, kind, **wanted):
        return [place for place, line in enumerate(self) if line["type"] == kind and _holds(line, wanted)]

    def any(self, kind, **wanted):
        return self._random.choice(self.places(kind, **wanted))

    def first(self, kind, **wanted):
        return self.places(kind, **wanted)[0]

    def last(self, kind, **wanted):
        """Before the clean-up."""
        settled = self.first("settled")
        return max(place for place in self.places(kind, **wanted) if place < settled)

    def partner(self, place, kind):
        return self.first(kind, operation=self[place]["operation"])

    def versions(self, place):
        """From this one on."""
        same = {"metadata": {"uid": self[place]["object"]["metadata"]["uid"]}}
        return [other for other in self.places(self[place]["type"], object=same) if other >= place]

    def change(self, *places, **patch):
        for place in places:
            self[place] = merged(self[place], patch)

    def add(self, line, time):
        self.insert(next(place for place, each in enumerate(self) if each["time"] > time), line | {"time": time})

    def follow(self, place, seconds=0.0, **patch):
        """Add a changed copy of a line, this much later."""
        self.add(merged(self[place], patch), self[place]["time"] + seconds)

    def drop(self, *places):
        self[:] = [line for place, line in enumerate(self) if place not in places]

    def linger(self):
        """The harness waits in vain for the clean-up."""
        self.change(-1, time=self[-1]["time"] + 60)
