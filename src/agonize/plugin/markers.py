"""From a test's markers to what it requires, whether it is selected, and the order that tests are put in."""

from contextlib import suppress
from typing import Any

import pytest

from agonize.errors import BadInput, SetupError
from agonize.history.releases import minor_release
from agonize.plugin.session import settings_of
from agonize.report.terminal import TerminalProgress
from agonize.run.owner import planned_gates
from agonize.run.requirements import Requirements
from agonize.settings import COMPONENTS

__tracebackhide__ = True


def requirements_of(item: pytest.Item) -> Requirements:
    def words(name: str) -> list[Any]:
        """The nearest last."""
        return [word for marker in reversed(list(item.iter_markers(name))) for word in marker.args]

    def only_word(marker: pytest.Mark) -> Any:
        return marker.args[0] if len(marker.args) == 1 else marker.args

    if any(name not in COMPONENTS for name in words("component")):
        raise BadInput(f"`component` takes some of: {', '.join(COMPONENTS)}.")
    flags = ("alone", "simulated", "disruptive", "replicated")
    fields: dict[str, Any] = {name: item.get_closest_marker(name) is not None for name in flags}
    fields |= {
        name: only_word(each) for name in ("known_fault", "spoiled_by") if (each := item.get_closest_marker(name))
    }
    releases = [Requirements(since=only_word(marker)).since or "" for marker in item.iter_markers("since")]
    return Requirements(
        pods=int(marked_number(item, "pods", Requirements.pods)),
        since=max(releases, key=lambda release: minor_release(release) or (), default=None),
        gates={name: on for marker in reversed(list(item.iter_markers("gates"))) for name, on in marker.kwargs.items()},
        needs=words("needs"),
        budget=words("budget"),
        **fields,
    )


def tolerant_requirements_of(item: pytest.Item) -> Requirements:
    """For planning. The test itself fails on a marker that is wrong."""
    try:
        return requirements_of(item)
    except BadInput:
        return Requirements()


def marked_number(item: pytest.Item, name: str, default: float) -> float:
    marker = item.get_closest_marker(name)
    if marker is None:
        return default
    match [*marker.args, *marker.kwargs.values()]:
        case [int() | float() as number] if number >= 0:
            return number
    raise BadInput(f"The marker `{name}` takes one number, as in @pytest.mark.{name}(10).")


def select_by_component(items: list[pytest.Item], config: pytest.Config) -> None:
    """A test with a misspelt component stays, to fail on it: else it would be left out of every selection unseen."""

    def is_selected(item: pytest.Item) -> bool:
        names = (name for marker in item.iter_markers("component") for name in marker.args)
        return any(name in wanted or name not in COMPONENTS for name in names)

    wanted: tuple[str, ...] = ()
    with suppress(BadInput):  # starting the run will say so
        wanted = settings_of(config).component
    if wanted:
        config.hook.pytest_deselected(items=[item for item in items if not is_selected(item)])
        items[:] = filter(is_selected, items)


def order_by_gates(items: list[pytest.Item], config: pytest.Config) -> None:
    """Tests of one combination together, the run's own first.

    Known faults lead, since they wait longest. Tests that run alone come last, or each would hold up the rest.
    """
    asked = {item: tolerant_requirements_of(item) for item in items}

    def turn(test: Requirements, gates: dict[str, bool]) -> tuple[object, ...]:
        return sorted(test.differences(gates).items()), test.runs_alone, not test.known_fault

    if any(each.gates or each.replicated for each in asked.values()):
        with suppress(SetupError):  # starting the cluster will say so
            if (gates := planned_gates(settings_of(config), TerminalProgress())) is not None:
                items.sort(key=lambda item: turn(asked[item], gates))
