"""The commands and their options. Each imports what it needs when it runs, to keep the others quick."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from agonize.cli import triage
from agonize.cluster.errors import SetupError
from agonize.cluster.signals import interrupted_status, termination_interrupts
from agonize.plugin.options import OPTIONS

app = typer.Typer(
    help="Test Agones on a real cluster, and judge the record against its guarantees.",
    epilog="Exit status: 0 passed; 1 a violation or a failed test; 2 bad usage or input; 3 could not tell.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(triage.app, name="triage")


def _option(name: str) -> Any:
    option = OPTIONS[name]
    text = option.help + " Repeatable." * option.repeatable
    return typer.Option(f"--{name}", metavar=option.metavar or None, help=text, show_default=False)


Agones = Annotated[str | None, _option("agones")]
Images = Annotated[list[str] | None, _option("images")]
Values = Annotated[list[str] | None, _option("values")]
Set = Annotated[list[str] | None, _option("set")]
Gates = Annotated[list[str] | None, _option("gates")]
ChartRepo = Annotated[str | None, _option("chart-repo")]
ChaosMesh = Annotated[str | None, _option("chaos-mesh")]
Provider = Annotated[str | None, _option("cluster")]
Name = Annotated[str | None, _option("name")]
Nodes = Annotated[int | None, _option("nodes")]
Kubernetes = Annotated[str | None, _option("kubernetes")]
NodeImage = Annotated[str | None, _option("node-image")]
Relay = Annotated[bool | None, _option("relay")]
AnyKubernetes = Annotated[bool | None, _option("any-kubernetes")]
KubeContext = Annotated[str | None, _option("context")]
Kubeconfig = Annotated[str | None, _option("kubeconfig")]
Seed = Annotated[int | None, _option("seed")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")]


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    call: typer.Context,
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[SUITE|PATH]... [-- PYTEST ARGS]", show_default=False)
    ] = None,
    # For Make, whose ARGS may or may not name a part of the suite.
    default_suite: Annotated[str, typer.Option(hidden=True)] = "e2e",
    agones: Agones = None,
    images: Images = None,
    values: Values = None,
    set: Set = None,
    gates: Gates = None,
    chart_repo: ChartRepo = None,
    chaos_mesh: ChaosMesh = None,
    cluster: Provider = None,
    name: Name = None,
    nodes: Nodes = None,
    kubernetes: Kubernetes = None,
    node_image: NodeImage = None,
    relay: Relay = None,
    any_kubernetes: AnyKubernetes = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
    python_image: Annotated[str | None, _option("python-image")] = None,
    allow_disruption: Annotated[bool | None, _option("allow-disruption")] = None,
    seed: Seed = None,
    out: Annotated[str | None, _option("out")] = None,
    retries: Annotated[int | None, _option("retries")] = None,
    fail_on_flaky: Annotated[bool | None, _option("fail-on-flaky")] = None,
    repeat: Annotated[int | None, _option("repeat")] = None,
    quarantine: Annotated[str | None, _option("quarantine")] = None,
    game_image: Annotated[list[str] | None, _option("game-image")] = None,
    expect_fixed: Annotated[list[str] | None, _option("expect-fixed")] = None,
    keep_on_failure: Annotated[bool | None, _option("keep-on-failure")] = None,
    pod_budget: Annotated[int | None, _option("pod-budget")] = None,
    time_limit: Annotated[float | None, _option("time-limit")] = None,
    level: Annotated[int | None, _option("level")] = None,
    soak: Annotated[str | None, _option("soak")] = None,
    load_profile: Annotated[str | None, _option("load-profile")] = None,
    load_workers: Annotated[int | None, _option("load-workers")] = None,
    remote_workers: Annotated[int | None, _option("remote-workers")] = None,
    allocator: Annotated[str | None, _option("allocator")] = None,
    budget: Annotated[list[str] | None, _option("budget")] = None,
    baseline: Annotated[str | None, _option("baseline")] = None,
    perf_output: Annotated[str | None, _option("perf-output")] = None,
    storm: Annotated[str | None, _option("storm")] = None,
    storm_plan: Annotated[str | None, _option("storm-plan")] = None,
) -> None:
    """Run a shipped suite (e2e, the default, stress or chaos) or your own test files.

    It uses the kept cluster if there is one. Options that it does not know, such as -k, go to pytest.
    """
    from agonize.cli.run import run_tests

    options = {key: value for key, value in call.params.items() if key not in ("targets", "default_suite")}
    raise typer.Exit(run_tests(targets or [], options, default_suite))


@app.command()
def up(
    call: typer.Context,
    agones: Agones = None,
    images: Images = None,
    values: Values = None,
    set: Set = None,
    gates: Gates = None,
    chart_repo: ChartRepo = None,
    chaos_mesh: ChaosMesh = None,
    cluster: Provider = None,
    name: Name = None,
    nodes: Nodes = None,
    kubernetes: Kubernetes = None,
    node_image: NodeImage = None,
    relay: Relay = None,
    any_kubernetes: AnyKubernetes = None,
) -> None:
    """Start a cluster with Agones and keep it for later runs, or bring the kept one up to date."""
    from agonize.cli.clusters import bring_up

    bring_up(call.params)


@app.command()
def down(name: Name = None) -> None:
    """Remove the kept cluster, and whatever earlier runs left behind."""
    from agonize.cli.clusters import bring_down

    bring_down(name)


@app.command("exec", context_settings={"allow_interspersed_args": False})
def execute(command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")], name: Name = None) -> None:
    """Run a command where it can reach the kept cluster, with its kubeconfig, kubectl and helm."""
    from agonize.cli.clusters import execute_inside

    execute_inside(name, command)


@app.command(context_settings={"allow_interspersed_args": False})
def watch(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", show_default=False)] = None,
    name: Name = None,
    cluster: Annotated[str | None, typer.Option(metavar="existing", help="In place of the kept cluster.")] = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
    namespace: Annotated[
        list[str] | None, typer.Option("--namespace", metavar="NS", help="Record only this one. Repeatable.")
    ] = None,
    out: Annotated[Path | None, _option("out")] = None,
    as_json: AsJson = False,
) -> None:
    """Record a cluster without writing to it, and judge the record.

    It records until the command ends, which runs as under `exec`, or without one until Ctrl-C.
    """
    from agonize.cli.clusters import cluster_to_read
    from agonize.cli.watch import watch_cluster

    with cluster_to_read({"name": name, "cluster": cluster, "context": context, "kubeconfig": kubeconfig}) as found:
        raise typer.Exit(watch_cluster(found, namespace or [], out, as_json, command or []))


@app.command("load-worker")
def load_worker() -> None:
    """Send a share of the loads of a run on another machine, until Ctrl-C. It needs a tunnel: see docs/stress.md."""
    from agonize.load.generator import serve_as_worker

    serve_as_worker()


@app.command()
def doctor() -> None:
    """Say what this machine can run, what it lacks, and what earlier runs left."""
    from agonize.cli.doctor import examine

    raise typer.Exit(examine())


@app.command()
def check(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Histories, kubectl's output, or folders.")],
    as_json: AsJson = False,
) -> None:
    """Judge saved histories. It needs no cluster.

    It also reads the output of `kubectl get KIND --watch --output-watch-events -o json`, one file for each kind.
    """
    from agonize.cli.check import check_paths

    raise typer.Exit(check_paths(paths, as_json))


@app.command()
def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a run, finished or not.")],
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: RUN/report.html.")] = None,
) -> None:
    """Draw a saved run as one page. It needs no cluster, and its exit status is 0 whatever the run found."""
    from agonize.cli.report import draw_run

    draw_run(run, html)


@app.command(context_settings={"ignore_unknown_options": True})
def nightly(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[OPTIONS OF RUN]", show_default=False)] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder that holds all that is kept from night to night.")
    ] = Path("reports/nightly"),
    suite: Annotated[
        list[str] | None, typer.Option(metavar="SUITE|PATH", help="Default: e2e, stress and chaos. Repeatable.")
    ] = None,
    seed: Seed = None,
    retries: Annotated[int, typer.Option(metavar="N", help="Try a failed test up to N more times.")] = 2,
    keep: Annotated[int, typer.Option(metavar="N", min=1, help="How many nights keep their runs.")] = 7,
) -> None:
    """Run every suite, whatever fails. Then triage, and compare with earlier nights.

    Other options go to each `agonize run`.
    """
    from agonize.nightly import run_night

    raise typer.Exit(run_night(out, suite or [], arguments or [], seed, retries, keep))


@contextmanager
def _exit_statuses() -> Iterator[None]:
    try:
        with termination_interrupts():
            yield
    except SetupError as error:
        print(f"agonize: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt as interrupt:
        print("agonize: interrupted", file=sys.stderr)
        sys.exit(interrupted_status(interrupt))


@app.callback()
def _around_every_command(call: typer.Context) -> None:
    call.with_resource(_exit_statuses())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a verdict may quote text that the locale lacks
    app(prog_name="agonize")
