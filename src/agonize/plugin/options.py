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
    "chaos-mesh": Option("VERSION|CHART", "Install this Chaos Mesh, and have it inject the faults that it can."),
    "cluster": Option("kind|embedded|existing", "Default: kind where a Docker engine answers, else embedded."),
    "name": Option("NAME", "Which kept cluster, when you keep more than one. Default: default."),
    "nodes": Option("N", "How many nodes a new cluster has. Default: 2."),
    "kubernetes": Option("VERSION", "For kind: the version of Kubernetes. Default: 1.34.3."),
    "node-image": Option("IMAGE", "For kind: the node image, in place of --kubernetes."),
    "relay": Option("", "For kind: reach game ports through the relay Pod even where the host has a route."),
    "context": Option("NAME", "For an existing cluster: its context. The current one is never used."),
    "kubeconfig": Option("FILE", "For an existing cluster: the file with that context. Default: as kubectl's."),
    "python-image": Option("IMAGE", "For an existing cluster: an image with Python 3.11 or later, for the game."),
    "allow-disruption": Option("", "For an existing cluster: run tests that disturb more than their own namespace."),
    "any-kubernetes": Option("", "Go on with a version of Kubernetes that this Agones does not support."),
    "seed": Option("N", "Seeds what scenarios draw at random. Default: a new one."),
    "out": Option("DIR", "Where the run is written. Default: a new folder under reports/."),
    "retries": Option("N", "Try a failed test up to N more times. A pass is then flaky. A violation is never retried."),
    "fail-on-flaky": Option("", "Fail the run if a test is flaky."),
    "repeat": Option("N", "Run each test N times whatever happens, and give its rate of failure."),
    "quarantine": Option("FILE", "Tests whose failures do not fail the run. Default: quarantine.toml, if it exists."),
    "game-image": Option("IMAGE", "A game image for the smoke scenario to try. Load it with --images.", True),
    "expect-fixed": Option("NAME", "A known fault of Agones that should be gone, and fails the run if not.", True),
    "keep-on-failure": Option("", "Leave the cluster, and the objects of failed tests, for inspection."),
    "pod-budget": Option("N", "How many game Pods all running tests may have. Default: 8 a core, if they fit."),
    "time-limit": Option("SECONDS", "How long a test may take unless it is marked otherwise. Default: 300."),
    "level": Option("N", "The size of stress tests: ten Fleets of 10N servers. Default: STRESS_TEST_LEVEL, or 2."),
    "soak": Option("DURATION", "How long the soak test churns, as in 90s or 2h. Default: 30s."),
    "load-profile": Option("FILE", "One of upstream's scenario files, for the load profile test to play."),
    "load-workers": Option("N", "How many Locust workers on this machine send a load. Default: 1."),
    "remote-workers": Option("N", "For an existing cluster: how many Locust workers join from other machines."),
    "allocator": Option("HOST:PORT", "For an existing cluster: where load reaches the allocator service."),
    "budget": Option("'NAME <= LIMIT'", "A limit on measurements, over those of the scenarios.", True),
    "baseline": Option("RUN", "An earlier run on a like cluster. A test whose figures are clearly worse fails."),
    "perf-output": Option("DIR", "Also write times as upstream's Fortio JSON."),
    "storm": Option("DURATION", "How long a storm of faults lasts, as in 90s or 2h. Default: 45s."),
    "storm-plan": Option("FILE", "The plan.json of an earlier storm, to play again."),
    "upgrade-from": Option("VERSION|CHART", "An older Agones, from which the chaos suite upgrades under load."),
}

MARKERS = (
    "pods(count): the most game Pods that the test has at once (agonize)",
    "alone: no other test runs on the cluster meanwhile (agonize)",
    "simulated: the test runs alone, and its servers on simulated nodes (agonize)",
    "budget('p99 <= 2s', ...): limits on what the test measures (agonize)",
    "disruptive: the test can disturb what is outside its namespace (agonize)",
    "replicated: the test needs two or more replicas of each of Agones's programs (agonize)",
    "since(release): the oldest release of Agones that the test is for, such as '1.59' (agonize)",
    "gates(Name=True): the feature gates that the test needs (agonize)",
    "needs(capability, ...): the optional parts of Agones that the test uses (agonize)",
    "known_fault(name): the test sets out to reproduce this known fault of Agones (agonize)",
    "spoiled_by(name): the test skips on an Agones that has this known fault (agonize)",
    "time_limit(seconds): how long the test may take (agonize)",
)
