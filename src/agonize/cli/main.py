"""The commands and their options. Each imports what it needs when it runs, to keep the others quick."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from agonize.cli import rehearse, triage
from agonize.cli.exits import exit_statuses
from agonize.cli.options import AsJson, each_side, text_option, with_settings, words_of
from agonize.settings import COMPONENTS, FOR_COMPARING, FOR_FUZZING, OPTIONS, names_in

app = typer.Typer(
    help="Test Agones on a real cluster, and judge the record against its guarantees.",
    epilog="Exit status: 0 passed; 1 a violation or a failed test; 2 bad usage or input; 3 could not tell.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(rehearse.app, name="rehearse")
app.add_typer(triage.app, name="triage")


@app.command(context_settings={"ignore_unknown_options": True})
@with_settings(*OPTIONS)
def run(
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[SUITE|PATH]... [-- PYTEST ARGS]", show_default=False)
    ] = None,
    # For Make, whose ARGS may or may not name a part of the suite.
    default_suite: Annotated[str, typer.Option(hidden=True)] = "e2e",
    **settings: Any,
) -> None:
    """Run a shipped suite (e2e, the default, stress or chaos) or your own test files.

    It uses the kept cluster if there is one. Options that it does not know, such as -k, go to pytest.
    """
    from agonize.plugin.launch import run_tests

    raise typer.Exit(run_tests(targets or [], settings, default_suite))


@app.command()
@with_settings(*FOR_FUZZING)
def fuzz(
    length: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="With shrinking included. Default: 10m.")
    ] = None,
    area: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Only this part: {', '.join(COMPONENTS)}. Repeatable.")
    ] = None,
    no_faults: Annotated[bool, typer.Option("--no-faults", help="Inject no fault.")] = False,
    corpus: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The programs kept between runs. Default: reports/corpus.")
    ] = None,
    replay: Annotated[Path | None, typer.Option(metavar="FILE", help="Run this saved program, and no other.")] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="FLEET.yaml", help="Start every program with your own Fleet.")
    ] = None,
    **settings: Any,
) -> None:
    """Run random programs against Agones, and write a minimal test and a report for each fault that they find.

    It exits with 0 if it found only known faults.
    """
    from agonize.fuzz.command_line import Request, run_fuzzer

    raise typer.Exit(run_fuzzer(Request(length, area or [], not no_faults, corpus, replay, start), settings))


@app.command()
@with_settings(*FOR_COMPARING, beside=[each_side])
def compare(
    call: typer.Context,
    start: Annotated[
        str | None, text_option("from", "VERSION|CHART", "The Agones to compare with. Default: that of a run.")
    ] = None,
    to: Annotated[str | None, text_option("to", "VERSION|CHART", "The one to judge. Default: as --from.")] = None,
    from_images: Annotated[list[str] | None, text_option("from-images", "PATH", "Over --images. Repeatable.")] = None,
    to_images: Annotated[list[str] | None, text_option("to-images", "PATH", "Over --images. Repeatable.")] = None,
    length: Annotated[str, typer.Option("--for", metavar="DURATION", help="The longest that it may take.")] = "15m",
    workload: Annotated[
        list[str] | None,
        text_option("workload", "NAME", "Only this: scaling, rollout, allocation, burst, sessions or sdk. Repeatable."),
    ] = None,
    **settings: Any,
) -> None:
    """Run the same short workloads on two builds or settings in turn, and say which figures are worse or better.

    It exits with 1 on a regression.
    """
    from agonize.compare import command_line

    raise typer.Exit(command_line.compare(call.params, list(words_of(call))))


@app.command()
@with_settings(*names_in("build", "cluster", "kind"))
def prepare(**settings: Any) -> None:
    """Download and compile all that a run with these options needs. It starts no cluster."""
    from agonize.cli.clusters import prepare_ahead

    prepare_ahead(settings)


@app.command()
@with_settings(*names_in("build", "cluster", "kind"))
def up(**settings: Any) -> None:
    """Start a cluster with Agones and keep it for later runs, or bring the kept one up to date."""
    from agonize.cli.clusters import bring_up

    bring_up(settings)


@app.command()
@with_settings("name")
def down(**settings: Any) -> None:
    """Remove the kept cluster, and whatever earlier runs left behind."""
    from agonize.cli.clusters import bring_down

    bring_down(settings["name"])


@app.command("exec", context_settings={"allow_interspersed_args": False})
@with_settings("name")
def execute(command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")], **settings: Any) -> None:
    """Run a command where it can reach the kept cluster, with its kubeconfig, kubectl and helm."""
    from agonize.cli.clusters import execute_inside

    execute_inside(settings["name"], command)


@app.command(context_settings={"allow_interspersed_args": False})
@with_settings("name", "context", "kubeconfig", "out")
def watch(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", show_default=False)] = None,
    cluster: Annotated[str | None, typer.Option(metavar="existing", help="In place of the kept cluster.")] = None,
    namespace: Annotated[
        list[str] | None, typer.Option("--namespace", metavar="NS", help="Record only this one. Repeatable.")
    ] = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Record a cluster without writing to it, and judge the record.

    It records until the command ends, which runs as under `exec`, or without one until Ctrl-C.
    """
    from agonize.cli.saved import report_watched
    from agonize.run.owner import cluster_to_read
    from agonize.run.watch import watched

    out = settings.pop("out")
    with (
        cluster_to_read(settings | {"cluster": cluster}) as found,
        watched(found, namespace or [], out, command or [], as_json) as (recorder, status),
    ):
        raise typer.Exit(report_watched(recorder.path, recorder.unwritable, status, as_json))


@app.command("load-worker")
def load_worker() -> None:
    """Send a share of the loads of a run on another machine, until Ctrl-C. See docs/guide/stress.md."""
    from agonize.load.generator import serve_as_worker

    serve_as_worker()


@app.command()
def doctor() -> None:
    """Say what this machine can run, what it lacks, what a run will download, and what earlier runs left."""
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
    from agonize.cli.saved import check_paths

    raise typer.Exit(check_paths(paths, as_json))


@app.command()
def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a run, finished or not.")],
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: RUN/report.html.")] = None,
) -> None:
    """Draw a saved run as one page. It needs no cluster, and its exit status is 0 whatever the run found."""
    from agonize.cli.saved import draw_run

    draw_run(run, html)


@app.command(context_settings={"ignore_unknown_options": True})
@with_settings("seed")
def nightly(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[OPTIONS OF RUN]", show_default=False)] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder that holds all that is kept from night to night.")
    ] = Path("reports/nightly"),
    suite: Annotated[
        list[str] | None, typer.Option(metavar="SUITE|PATH", help="Default: e2e, stress, chaos and fuzz. Repeatable.")
    ] = None,
    retries: Annotated[int, typer.Option(metavar="N", help="Try a failed test up to N more times.")] = 2,
    fuzz_for: Annotated[str, typer.Option(metavar="DURATION", help="How long the suite `fuzz` runs.")] = "20m",
    keep: Annotated[int, typer.Option(metavar="N", min=1, help="How many nights keep their runs.")] = 7,
    **settings: Any,
) -> None:
    """Run every suite, whatever fails. Then triage, and compare with earlier nights.

    Other options go to each `agonize run`, and to `agonize fuzz` if it takes them.
    """
    from agonize.nightly import run_night

    raise typer.Exit(run_night(out, suite or [], arguments or [], settings["seed"], retries, keep, fuzz_for))


@app.callback()
def _around_every_command(
    call: typer.Context,
    # For `agonize nightly`: where to leave the reason for an early end.
    complaint_file: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    call.with_resource(exit_statuses(complaint_file))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a verdict may quote text that the locale lacks
    app(prog_name="agonize")
