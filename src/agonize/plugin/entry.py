"""What every pytest run loads. It imports the rest only once a selected test asks for `agones`."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pytest

from agonize.plugin import hooks
from agonize.settings import OPTIONS

if TYPE_CHECKING:
    from agonize.faults.chaos import Chaos
    from agonize.load.stress import Stress
    from agonize.rehearse.rehearsal import Rehearsal
    from agonize.run.attempt import Attempt
    from agonize.scenario.agones import Agones

MARKERS = (
    "pods(count): the most game Pods that the test has at once",
    "alone: no other test runs on the cluster meanwhile",
    "simulated: the test runs alone, and its servers on simulated nodes",
    "budget('p99 <= 2s', ...): limits on what the test measures",
    "disruptive: the test can disturb what is outside its namespace",
    "replicated: the test needs two or more replicas of each of Agones's programs",
    "since(release): the oldest release of Agones that the test is for, such as '1.59'",
    "gates(Name=True): the feature gates that the test needs",
    "needs(capability, ...): the optional parts of Agones that the test uses",
    "known_fault(name): the test sets out to reproduce this known fault of Agones",
    "spoiled_by(name): the test skips on an Agones that has this known fault",
    "component(name, ...): the parts of Agones that the test is about",
    "time_limit(seconds): how long the test may take",
)

# Under xdist only workers see the tests, and only the controller may own the cluster. They meet in this
# folder, which a worker makes if it needs a cluster.
_MEETING_PLACE = pytest.StashKey[Path]()
# `agonize down` removes the folder once nobody holds it. A worker may outlive a killed run, so it lets go as soon as
# the controller has hold of it, which is before the first test.
_HOLD = pytest.StashKey[ExitStack]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agonize", "testing Agones")
    for name, declared in OPTIONS.items():
        if metavar := declared.option.metavar:
            action = "append" if declared.repeatable else "store"
            choices = declared.option.choices or None
            group.addoption(f"--agonize-{name}", action=action, metavar=metavar, choices=choices, help=declared.help)
        else:
            group.addoption(f"--agonize-{name}", action="store_true", default=None, help=declared.help)


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", f"{marker} (agonize)")


def needs_cluster(session: pytest.Session) -> bool:
    return not session.config.option.setupplan and any(map(_uses_our_fixture, session.items))


def _uses_our_fixture(item: pytest.Item) -> bool:
    """A parameter, or a fixture of the user's, may have the same name."""
    definitions = item._fixtureinfo.name2fixturedefs.get("agones", ()) if isinstance(item, pytest.Function) else ()
    nearest = (each for each in reversed(definitions) if "agones" not in each.argnames)
    return next((each.func.__module__ == __name__ for each in nearest), False)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if {"agones", "game_image"} <= set(metafunc.fixturenames):
        from agonize.errors import BadInput
        from agonize.plugin.session import settings_of

        images: tuple[str, ...] = ()
        with suppress(BadInput):  # starting the run will say so
            images = settings_of(metafunc.config).game_image
        # All of Agones's SDK libraries but the REST ones speak gRPC, and an image does not say which it uses.
        foreign = [pytest.param(image, id=image, marks=pytest.mark.needs("grpc")) for image in images]
        metafunc.parametrize("game_image", foreign or [pytest.param(None, id="builtin")])


@pytest.hookimpl(trylast=True)  # after the selection
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    if session.config.getoption("--agonize-component") or any(map(_uses_our_fixture, items)):
        from agonize.plugin.markers import select_by_component

        select_by_component(items, session.config)
    if not session.config.option.collectonly and needs_cluster(session):
        from agonize.plugin.markers import order_by_gates

        order_by_gates(items, session.config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    fresh = Path(tempfile.gettempdir(), f"agonize-{secrets.token_hex(8)}")
    node.workerinput["agonize"] = str(node.config.stash.setdefault(_MEETING_PLACE, fresh))


@pytest.hookimpl(tryfirst=True)  # before xdist tells the controller that collection is over
def pytest_collection_finish(session: pytest.Session) -> None:
    worker = getattr(session.config, "workerinput", None)
    if worker and needs_cluster(session):
        from agonize.plugin.worker import Worker

        place = Path(worker["agonize"])
        _hold(session.config, place)
        (place / f"{worker['workerid']}.pid").write_text(str(os.getpid()))
        replaces_another = int(worker["workerid"].removeprefix("gw")) >= worker["workercount"]
        Worker.join(session.config, place, worker["workerid"], replaces_another)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    place = node.config.stash[_MEETING_PLACE]
    if place.exists():
        from agonize.plugin.controller import Controller

        _hold(node.config, place)
        Controller.of(node.config, place)


def _hold(config: pytest.Config, place: Path) -> None:
    from agonize.cluster.temporary import holding

    if _HOLD not in config.stash:
        hold = config.stash[_HOLD] = ExitStack()
        config.add_cleanup(hold.close)
        hold.enter_context(holding(place))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if hold := item.config.stash.get(_HOLD, None):
        hold.close()


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> None:
    config = session.config
    stops_here = config.option.collectonly or (session.testsfailed and not config.option.continue_on_collection_errors)
    if not stops_here and not hasattr(config, "workerinput") and needs_cluster(session):
        from agonize.plugin.controller import Controller
        from agonize.plugin.worker import Worker

        simulates = any(item.get_closest_marker("simulated") for item in session.items)
        run = Controller.of(config, simulates=simulates).run
        Worker(config, lambda: run.context, run.shared, "main")


@pytest.fixture
def agones(request: pytest.FixtureRequest) -> "Iterator[Agones]":
    """Agones, in a namespace of the test's own. All that happens there is recorded and judged."""
    worker = request.config.pluginmanager.get_plugin("agonize-worker")
    if worker is None:
        pytest.fail("Name `agones` as an argument of the test or a fixture, so that a cluster starts.", pytrace=False)
    yield from worker.provide(request.node)


@pytest.fixture
def stress(request: pytest.FixtureRequest, agones: "Agones") -> "Stress":
    """Allocation load and measurements, in the namespace of `agones`."""
    return _attempt(request).stress


@pytest.fixture
def chaos(request: pytest.FixtureRequest, agones: "Agones") -> "Chaos":
    """Faults, each proven to land and healed by the end of the test."""
    return _attempt(request).chaos


@pytest.fixture
def rehearsal(request: pytest.FixtureRequest, agones: "Agones", stress: "Stress") -> "Rehearsal":
    """A studio's own manifests, under a rollout, a load or an upgrade of Agones."""
    from agonize.rehearse.rehearsal import Rehearsal

    return Rehearsal(_attempt(request))


def _attempt(request: pytest.FixtureRequest) -> "Attempt":
    worker: Any = request.config.pluginmanager.get_plugin("agonize-worker")
    return cast("Attempt", worker.attempt)
