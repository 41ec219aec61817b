"""The options that `agonize` takes as `--name` and pytest as `--agonize-name`."""

from typing import NamedTuple


class Option(NamedTuple):
    metavar: str  # empty for a flag
    help: str
    repeatable: bool = False


OPTIONS = {
    "agones": Option(
        "VERSION|CHART|standin", "A release, a local Helm chart (folder or archive), or the stand-in. Default: 1.60.0."
    ),
    "images": Option("PATH", "An image archive as `docker save` writes it, or a folder of them.", True),
    "values": Option("FILE", "Helm values for the chart.", True),
    "set": Option("KEY=VALUE", "A Helm value for the chart.", True),
    "gates": Option("A=true,B=false", "Agones feature gates. `&` separates them too.", True),
    "chart-repo": Option("URL", "The Helm repository that releases come from. Default: Agones's own."),
    "cluster": Option("PROVIDER", "Who provides the cluster. Default: embedded."),
    "name": Option("NAME", "Which kept cluster, when you keep more than one. Default: default."),
    "nodes": Option("N", "How many nodes a new cluster has. Default: 2."),
    "seed": Option("N", "Seeds what scenarios draw at random. Default: a new one."),
    "out": Option("DIR", "Where the run is written. Default: a new folder under reports/."),
    "game-image": Option("IMAGE", "A game image for the smoke scenario to try. Load it with --images.", True),
    "expect-fixed": Option("NAME", "A known fault of Agones that should be gone, and fails the run if not.", True),
    "keep-on-failure": Option("", "Leave the cluster, and the objects of failed tests, for inspection."),
    "pod-budget": Option("N", "How many game Pods all running tests may have. Default: 8 a core."),
    "time-limit": Option("SECONDS", "How long a test may take unless it is marked otherwise. Default: 300."),
}

MARKERS = (
    "pods(count): the most game Pods that the test has at once (agonize)",
    "alone: no other test runs on the cluster meanwhile (agonize)",
    "gates(Name=True): the feature gates that the test needs (agonize)",
    "needs(capability, ...): the optional parts of Agones that the test uses (agonize)",
    "known_fault(name): the test sets out to reproduce this known fault of Agones (agonize)",
    "time_limit(seconds): how long the test may take (agonize)",
)
