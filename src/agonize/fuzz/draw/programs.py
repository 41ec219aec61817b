"""Puts moves together into a program: a new one, or a changed one from the corpus."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from agonize.faults import GameOf
from agonize.faults.base import FAULT_KINDS
from agonize.fuzz.draw import allocations, autoscalers, fleets, games, servers
from agonize.fuzz.draw.chance import Chance
from agonize.fuzz.draw.draft import Draft, Ground, Move, Subject
from agonize.model.quiet import PATIENCE
from agonize.program.file import AnyStep, Program
from agonize.program.steps.base import Step
from agonize.program.steps.faults import NEW_SET, Inject, Undo
from agonize.program.steps.matches import GameDoes
from agonize.program.steps.objects import CreateAutoscaler, CreateFleet, CreateQuota, CreateServer, Delete, uses_stub
from agonize.program.steps.timing import AnyAction, Pause, Together, Wait, taken_apart

_METRICS = Move(
    "read-metrics", "metrics", "fleet", lambda draft: Wait("metrics"), lambda draft: draft.subject.has_metrics
)
MOVES = (*servers.MOVES, *fleets.MOVES, *autoscalers.MOVES, *allocations.MOVES, *games.MOVES, _METRICS)

COUNTERS, LISTS = ("rooms", "slots"), ("guests", "teams")
# In moves. A trial that runs alone holds up all others.
_STRETCH, _STRETCH_ALONE = (8, 36), (3, 10)
# Each stretch has its own subsets and odds. A program has many where steps cost least, next to the Pod that they need.
_EARLIER_STRETCHES = {"sdk": (5, 12), "autoscalers": (0, 2)}
_LONGEST = 400
# Around the 500 ms for which the sidecar and the allocator gather a batch, and the period of an autoscaler.
_PAUSES = (0.1, 0.3, 0.5, 0.7, 1.5)
_REST = PATIENCE + 5
# A step costs next to nothing, and an object much more. A real Pod costs most.
_MOST_CREATED: dict[Ground, dict[type, int]] = {
    "real": {CreateServer: 3, CreateFleet: 1, CreateAutoscaler: 2, CreateQuota: 1},
    "simulated": {CreateServer: 4, CreateFleet: 2, CreateAutoscaler: 2, CreateQuota: 1},
    "development": {CreateServer: 4, CreateFleet: 2, CreateAutoscaler: 2, CreateQuota: 1},
}
_GROUNDS: dict[str, Sequence[Ground]] = {
    "gameservers": ("real",) * 6 + ("simulated", "development"),
    "sdk": ("real",),
    "ports": ("real",) * 3 + ("simulated",),
    "fleets": ("development",) * 8 + ("simulated", "real"),
    "autoscalers": ("development",) * 18 + ("simulated", "real"),
    "allocation": ("development",) * 8 + ("simulated", "real"),
    "metrics": ("development",),
}
_FAULTS_FOR_EVEN_ODDS = 10
_MOST_FAULTS, _SHARE_OF_FAULTS = 8, 0.2  # in one stretch, and of all kinds
_MOST_SCRAPES = 3  # each takes seconds, in which nothing else happens
_MOST_WATCHES = 2  # each logs every later version
_MOST_DRAWS = 3
_MOMENTS = (NEW_SET, "Starting", "RequestReady", "Ready", "Allocated", "Shutdown")


def drawn(subject: Subject, seed: str, disruptive: bool = False, area: str = "") -> Program:
    """With `disruptive`, it has faults that reach beyond its namespace. Without, it has none such."""
    chance = Chance(seed)
    # An area with more kinds of step has more to explore, though one kind may have many fields.
    area = area or chance.of([*(each.area for each in MOVES if each.area in subject.areas), *[*subject.areas] * 2])
    ground = chance.of(_GROUNDS[area])
    ground = "development" if ground == "simulated" and not subject.can_simulate else ground
    draft = Draft(subject, chance, ground, area)
    if draft.has_gate("CountsAndLists") and not subject.opening:
        numbers = (1, 1, 2) if area in _EARLIER_STRETCHES else (0, 1, 1, 2)
        draft.counters, draft.lists = (list(each[: chance.of(numbers)]) for each in (COUNTERS, LISTS))
    for step in _opening(subject, draft.ground):
        draft.add(step)
    _learn_keys(draft, draft.steps)
    for _ in range(0 if disruptive else chance.between(*_EARLIER_STRETCHES.get(area, (0, 0)))):
        if len(draft.steps) < _LONGEST - 3 * max(_STRETCH):  # the last needs room too
            _Author(draft, is_last=False).write_a_stretch()
            chance.forget()
    author = _Author(draft, disruptive)
    author.write_a_stretch()
    author.finish()
    return Program(area=area, simulated=draft.ground == "simulated", steps=draft.steps)


def mutated(subject: Subject, seed: str, parent: Program, other: Program) -> Program:
    """A few of its steps are left out, repeated, moved, taken from `other` or drawn anew."""
    chance, steps = Chance(seed), list(parent.steps)
    kept = len(subject.opening)
    for _ in range(chance.between(1, 4)):
        here, there = (chance.between(min(kept, len(steps) - 1), len(steps) - 1) for _ in range(2))
        match chance.of(("drop", "repeat", "move", "splice")):
            case "drop" if here >= kept and len(steps) > 1:
                del steps[here]
            case "repeat":
                steps.insert(max(there, kept), steps[here])
            case "move" if here >= kept:
                steps.insert(there, steps.pop(here))
            case "splice" if ground_of(other) == ground_of(parent):
                steps[max(here, kept) :] = other.steps[chance.between(kept, len(other.steps)) :] or steps[-1:]
    draft = Draft(subject, chance, ground_of(parent), parent.area or chance.of(subject.areas))
    _learn_keys(draft, steps)
    earlier, author = _Author(draft, is_last=False), _Author(draft)
    for place, step in enumerate(steps := steps[:_LONGEST]):
        author.take(step)
        if place + 1 >= kept and chance.one_in(5):
            (earlier if place + max(_STRETCH) < len(steps) else author).write()
    author.finish()
    return replace(parent, steps=draft.steps, showed=[])


def is_drawn_for(program: Program, subject: Subject) -> bool:
    """A corpus may have been gathered for other areas, or from another Fleet."""
    opening = _opening(subject, ground_of(program))
    return program.area in ("", *subject.areas) and program.steps[: len(opening)] == opening


def ground_of(program: Program) -> Ground:
    templates = (each.options for each in program.steps if isinstance(each, CreateServer | CreateFleet))
    if program.simulated:
        return "simulated"
    return "development" if all(each.get("development") for each in templates) else "real"


def _opening(subject: Subject, ground: Ground) -> list[AnyStep]:
    def on_its_ground(step: AnyStep) -> AnyStep:
        if ground != "development" or not isinstance(step, CreateFleet):
            return step
        options = {name: value for name, value in step.options.items() if name not in ("ports", "companion")}
        return replace(step, options=options | {"development": "127.0.0.1"})

    return [on_its_ground(each) for each in subject.opening]


def _learn_keys(draft: Draft, steps: Sequence[AnyStep]) -> None:
    for step in steps:
        if isinstance(step, CreateServer | CreateFleet):
            draft.counters = list(dict.fromkeys([*draft.counters, *step.options.get("counters", ())]))
            draft.lists = list(dict.fromkeys([*draft.lists, *step.options.get("lists", ())]))


class _Author:
    """Writes with a random subset of the moves: some of one area's, and fewer of the others'."""

    def __init__(self, draft: Draft, disruptive: bool = False, is_last: bool = True) -> None:
        """Before the last stretch it keeps to one area, spares the game and undoes its faults."""
        self._draft, self._chance, self._disruptive, self._is_last = draft, draft.chance, disruptive, is_last
        chance, subject = draft.chance, draft.subject
        possible = [each for each in MOVES if self._is_possible(each)]
        own = [each for each in possible if each.area == draft.area] or possible
        other = chance.of(subject.areas) if is_last and (len(own) == 1 or chance.one_in(2)) else ""
        # Whatever the area, servers are there to be allocated.
        others = [each for each in possible if each.area in ("", other) and chance.one_in(3)]
        self._moves = [*chance.some_of(own), *others]
        self._moves += allocations.MOVES * chance.of((0, 1, 1 + len(self._moves) // 3))
        self._faults = [
            name
            for name in subject.faults
            if FAULT_KINDS[name].aim.disruptive == disruptive
            and (draft.ground == "real" or FAULT_KINDS[name].aim.among != "servers")
            and (is_last or FAULT_KINDS[name].aim.target is not GameOf)
        ]
        breaks = self._faults and (disruptive or chance.one_in(1 + _FAULTS_FOR_EVEN_ODDS / len(self._faults)))
        self._faults = self._few_of(self._faults) if breaks else []
        self._faults_left = chance.between(1, 2 if disruptive else _MOST_FAULTS) if breaks else 0
        self._held_for = 0

    def write_a_stretch(self) -> None:
        for _ in range(self._chance.between(*_STRETCH_ALONE if self._disruptive else _STRETCH)):
            if len(self._draft.steps) < _LONGEST:
                self.write()
        for _ in () if self._is_last else self._draft.scope.all("fault"):
            self._draft.add(Undo())

    def write(self) -> None:
        chance, draft = self._chance, self._draft
        if self._faults_left and not self._held_for and draft.steps and chance.one_in(6):
            self._break()
        first = self._drawn()
        second = self._drawn() if chance.seldom("steps at the same moment") else None
        if isinstance(first, AnyAction) and isinstance(second, AnyAction) and not _needs_the_stub(first, second):
            self.take(Together([first, second]))
        else:
            for step in filter(None, (first, second)):
                self.take(step)
        if first and chance.sometimes("pauses") and chance.one_in(2):
            draft.add(Pause(chance.among("pause", _PAUSES)))
        # Later steps would hide an eventual promise that is broken now. Where none is, this wait is short.
        if not draft.scope.all("fault") and chance.sometimes("waits for the checks") and chance.one_in(6):
            self.take(Wait("at-rest"))
        if self._held_for:
            self._held_for -= 1
            if not self._held_for:
                draft.add(Pause(chance.of(_PAUSES) * 2))
                draft.add(Undo())

    def take(self, step: AnyStep) -> None:
        most = _MOST_CREATED[self._draft.ground].get(type(step), _LONGEST)
        # Two autoscalers would fight over a Fleet for ever.
        is_rival = isinstance(step, CreateAutoscaler) and self._draft.scope.all("autoscaler")
        is_idle = isinstance(step, Wait) and self._draft.steps[-1:] == [step]
        is_idle |= _is_a_watch(step) and sum(map(_is_a_watch, self._draft.steps)) >= _MOST_WATCHES
        is_idle |= step == Wait("metrics") and self._draft.steps.count(step) >= _MOST_SCRAPES
        if sum(type(each) is type(step) for each in self._draft.steps) < most and not (is_rival or is_idle):
            self._draft.add(step)

    def finish(self) -> None:
        if self._disruptive and self._faults and not any(isinstance(each, Inject) for each in self._draft.steps):
            self._break()
            self.write()
        self._provide("server")
        if self._chance.one_in(8) and Pause(_REST) not in self._draft.steps:
            self._draft.add(Pause(_REST))

    def _drawn(self) -> AnyStep | None:
        """What ends an object undoes all that earlier steps have built up, so it is mostly drawn again."""
        for _ in range(_MOST_DRAWS):
            move = self._chance.of(self._moves)
            step = move.draw(self._draft) if self._provide(move.needs) else None
            if step and (not isinstance(step, Delete) or self._chance.one_in(4)):
                break
        return step

    def _few_of(self, faults: list[str]) -> list[str]:
        """Some kinds land only by luck, so half of all programs take one that has landed least."""
        landed = self._draft.subject.landed
        if self._chance.one_in(2):
            return self._chance.some_of(faults, _SHARE_OF_FAULTS)
        least = min(landed[each] for each in faults)
        return [self._chance.of([each for each in faults if landed[each] == least])]

    def _break(self) -> None:
        chance, draft = self._chance, self._draft
        kind = FAULT_KINDS[chance.of(self._faults)]
        if not self._provide("game" if kind.aim.among == "servers" else "server"):
            return
        when = chance.of(_MOMENTS) if self._is_last and chance.one_in(5) else ""
        after = chance.of(_PAUSES) if chance.one_in(5) else 0
        server = draft.position(draft.scope.servers(with_game=True)) if kind.aim.among == "servers" else 0
        draft.add(Inject(kind.name, chance.place() if kind.aim.among else 0, server, when, after))
        self._faults_left -= 1
        self._held_for = chance.between(1, 5) if not when else 0

    def _provide(self, need: str) -> bool:
        """Create what a move needs, if it is not there and the program may still have one."""
        draft, scope = self._draft, self._draft.scope
        makers: dict[str, Callable[[Draft], AnyStep]] = {
            "fleet": fleets.create_fleet,
            "autoscaler": autoscalers.create_autoscaler,
            "quota": fleets.create_quota,
        }

        def is_there() -> bool:
            if need in makers:
                return any(each.kind == need for each in scope.all("fleet", "autoscaler", "quota"))
            return not need or bool(scope.servers(with_pods=need == "pod", with_game=need == "game"))

        if not is_there() and (need != "autoscaler" or self._provide("fleet")):
            in_a_fleet = any(each.needs in ("fleet", "autoscaler") for each in self._moves)
            in_a_fleet &= not scope.all("fleet")
            self.take(makers.get(need, fleets.create_fleet if in_a_fleet else servers.create_server)(draft))
        return is_there()

    def _is_possible(self, move: Move) -> bool:
        ground = self._draft.ground
        lacking = {"real": (), "simulated": ("game",), "development": ("game", "pod")}[ground]
        return move.needs not in lacking and bool(move.applies(self._draft))


def _is_a_watch(step: Step) -> bool:
    return any(isinstance(each, GameDoes) and each.what.startswith("watch") for each in taken_apart([step]))


def _needs_the_stub(*steps: AnyStep) -> bool:
    return any(uses_stub(getattr(each, "patch", None)) for each in steps)
