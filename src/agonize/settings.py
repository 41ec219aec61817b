"""Every option of a run. One field gives `--name`, pytest's `--agonize-name` and the key in `[tool.agonize]`.

Every pytest run imports this, so it uses the standard library alone.
"""

import re
from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Self, dataclass_transform, get_args

# What a release looks like, where a path could stand too. The first group is the version.
RELEASE_NAME = re.compile(r"v?(\d+\.\d+\.\d+(-[\w.-]+)?)")

# The parts of Agones that a test can be marked with.
COMPONENTS = ("gameservers", "fleets", "autoscalers", "allocation", "sdk", "ports", "metrics")

# `build` says which Agones this is, and a kept cluster remembers it. `kind` and `existing` go only with that provider.
Group = Literal["build", "cluster", "kind", "existing", "run"]


class Option(NamedTuple):
    metavar: str  # empty for a flag. PATH, FILE, DIR, RUN and CHART are made absolute
    help: str
    group: Group = "run"
    limits: Mapping[str, float] = {}  # ge, gt and le
    real: bool = False  # whoever gives it has a real Agones in mind, so Make does not fall back on the stand-in
    repeated: bool = True  # whether it goes into the command that repeats a failure
    choices: tuple[str, ...] = ()  # the only values that it takes, if it does not take any


_Many = tuple[str, ...]
_WORKERS = {"ge": 1, "le": 256}


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Given:
    """Holds only what was asked for, and leaves the rest to the class: asking for a default is still a request."""

    def __init__(self, **values: Any) -> None:
        for name, value in values.items():
            if name not in Settings.__annotations__:
                raise TypeError(f"There is no setting {name!r}")
            if value is not None and value is not False and value not in ("", (), []):
                vars(self)[name] = tuple(value) if isinstance(value, list) else value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Given) and vars(self) == vars(other)

    @property
    def given(self) -> dict[str, Any]:
        """What was asked for, by its name on the command line."""
        return {name: vars(self)[option.field] for name, option in OPTIONS.items() if option.field in vars(self)}

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return cls(**{name.replace("-", "_"): value for name, value in given.items()})

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def over(self, other: Self) -> Self:
        return other.replace(**vars(self))

    def only(self, *names: str) -> Self:
        return self.of({name: value for name, value in self.given.items() if name in names})

    def as_arguments(self, prefix: str = "--") -> list[str]:
        return [
            prefix + name if each is True else f"{prefix}{name}={each}"
            for name, value in self.given.items()
            for each in (value if isinstance(value, tuple) else [value])
        ]


# fmt: off
class Settings(_Given):
    agones: Annotated[str, Option(
        "VERSION|CHART|standin", "A release, a local Helm chart (folder or archive), or the stand-in.", "build",
        real=True)] = "1.60.0"
    images: Annotated[_Many, Option(
        "PATH", "An image archive as `docker save` writes it, or a folder of them.", "build", real=True)] = ()
    values: Annotated[_Many, Option("FILE", "Helm values for the chart.", "build", real=True)] = ()
    set: Annotated[_Many, Option("KEY=VALUE", "A Helm value for the chart.", "build", real=True)] = ()
    gates: Annotated[_Many, Option(
        "A=true,B=false", "Agones feature gates. `&` separates them too.", "build", real=True)] = ()
    chart_repo: Annotated[str, Option(
        "URL", "The Helm repository that releases come from.", "build", real=True)] = "https://agones.dev/chart/stable"
    chaos_mesh: Annotated[str | None, Option(
        "VERSION|CHART", "Install this Chaos Mesh, and have it inject the faults that it can.", "build")] = None
    game_image: Annotated[_Many, Option(
        "IMAGE", "A game image for the smoke scenario to try. Load it with --images.", "build", real=True)] = ()
    any_kubernetes: Annotated[bool, Option(
        "", "Go on with a version of Kubernetes that this Agones does not support.", "build")] = False

    cluster: Annotated[str | None, Option(
        "kind|embedded|existing", "Default: kind where a Docker engine answers, else embedded.", "cluster")] = None
    name: Annotated[str, Option("NAME", "Which kept cluster, when you keep more than one.", "cluster")] = "default"
    nodes: Annotated[int, Option("N", "How many nodes a new cluster has.", "cluster", {"ge": 1})] = 2
    kubernetes: Annotated[str, Option("VERSION", "For kind: the version of Kubernetes.", "kind")] = "1.34.3"
    node_image: Annotated[str | None, Option(
        "IMAGE", "For kind: the node image, in place of --kubernetes.", "kind")] = None
    relay: Annotated[bool, Option(
        "", "For kind: reach game ports through the relay Pod even where the host has a route.", "kind")] = False
    context: Annotated[str | None, Option(
        "NAME", "For an existing cluster: its context. The current one is never used.", "existing", real=True)] = None
    kubeconfig: Annotated[str | None, Option(
        "FILE", "For an existing cluster: the file with that context. Default: as kubectl's.", "existing",
        real=True)] = None
    python_image: Annotated[str | None, Option(
        "IMAGE", "For an existing cluster: an image with Python 3.11 or later, for the game.", "existing")] = None
    allow_disruption: Annotated[bool, Option(
        "", "For an existing cluster: run tests that disturb more than their own namespace.")] = False

    component: Annotated[_Many, Option(
        "NAME", f"Run only the tests of this part of Agones: {', '.join(COMPONENTS)}.", choices=COMPONENTS)] = ()
    seed: Annotated[int | None, Option("N", "Seeds what scenarios draw at random. Default: a new one.")] = None
    out: Annotated[str | None, Option(
        "DIR", "Where the run is written. Default: a new folder under reports/.", repeated=False)] = None
    retries: Annotated[int, Option(
        "N", "Try a failed test up to N more times. A pass is then flaky. A violation is never retried.",
        limits={"ge": 0, "le": 100}, repeated=False)] = 0
    fail_on_flaky: Annotated[bool, Option("", "Fail the run if a test is flaky.", repeated=False)] = False
    repeat: Annotated[int | None, Option(
        "N", "Run each test N times whatever happens, and give its rate of failure.",
        limits={"ge": 1, "le": 10_000})] = None
    quarantine: Annotated[str | None, Option(
        "FILE", "Tests whose failures do not fail the run. Default: quarantine.toml, if it exists.",
        repeated=False)] = None
    expect_fixed: Annotated[_Many, Option(
        "NAME", "A known fault of Agones that should be gone, and fails the run if not.", real=True)] = ()
    keep_on_failure: Annotated[bool, Option(
        "", "Leave the cluster, and the objects of failed tests, for inspection.", repeated=False)] = False
    pod_budget: Annotated[int | None, Option(
        "N", "How many game Pods all running tests may have. Default: 8 a core, if they fit.", limits={"ge": 1})] = None
    time_limit: Annotated[float, Option(
        "SECONDS", "How long a test may take unless it is marked otherwise.", limits={"gt": 0, "le": 1e7})] = 300

    level: Annotated[int, Option(
        "N", "The size of stress tests: ten Fleets of 10N servers. STRESS_TEST_LEVEL sets it too.",
        limits={"ge": 1, "le": 1_000_000})] = 2
    soak: Annotated[str, Option("DURATION", "How long the soak test churns, as in 90s or 2h.")] = "30s"
    load_profile: Annotated[str | None, Option(
        "FILE", "One of upstream's scenario files, for the load profile test to play.")] = None
    load_workers: Annotated[int, Option(
        "N", "How many Locust workers on this machine send a load.", limits=_WORKERS)] = 1
    remote_workers: Annotated[int, Option(
        "N", "For an existing cluster: how many Locust workers join from other machines.", limits=_WORKERS)] = 0
    allocator: Annotated[str | None, Option(
        "HOST:PORT", "For an existing cluster: where load reaches the allocator service.")] = None
    budget: Annotated[_Many, Option("'NAME <= LIMIT'", "A limit on measurements, over those of the scenarios.")] = ()
    baseline: Annotated[str | None, Option(
        "RUN", "A run's or a nightly folder. A test fails if a figure is worse each time it is measured.")] = None
    perf_output: Annotated[str | None, Option("DIR", "Also write times as upstream's Fortio JSON.")] = None

    storm: Annotated[str, Option("DURATION", "How long a storm of faults lasts, as in 90s or 2h.")] = "45s"
    storm_plan: Annotated[str | None, Option("FILE", "The plan.json of an earlier storm, to play again.")] = None
    upgrade_from: Annotated[str | None, Option(
        "VERSION|CHART", "An older Agones, from which the chaos suite upgrades under load.", real=True)] = None
# fmt: on


class Declaration:
    """A field of `Settings`, as the command line, pytest and the loader need it."""

    def __init__(self, field: str) -> None:
        declared, option = get_args(Settings.__annotations__[field])
        self.field = field
        self.option: Option = option
        self.type: Any = get_args(declared)[0] if isinstance(declared, UnionType) else declared
        self.repeatable = declared == _Many
        default = getattr(Settings, field)
        self.help = self.option.help + f" Default: {default}." * bool(default) + " Repeatable." * self.repeatable


OPTIONS = {field.replace("_", "-"): Declaration(field) for field in Settings.__annotations__}


def names_in(*groups: Group) -> list[str]:
    return [name for name, each in OPTIONS.items() if each.option.group in groups]


FOR_FUZZING = (
    *(name for name in names_in("build", "cluster", "kind", "existing") if name != "game-image"),
    *("seed", "out", "expect-fixed", "pod-budget", "allow-disruption"),
)
FOR_COMPARING = (
    *(name for name in names_in("build", "cluster", "kind") if name not in ("agones", "chaos-mesh", "game-image")),
    "out",
)
