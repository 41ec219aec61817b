"""`agonize triage`: its commands and their options. Each imports what it needs when it runs."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Keep test failures from any run or CI log, and tell which are flakes.",
    epilog="Exit status: 0 done, whatever the tests did; 2 bad usage or input.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_DATABASE = Path("reports/triage.db")

Database = Annotated[Path, typer.Option("--db", metavar="FILE", help="The database.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Top = Annotated[int, typer.Option(min=1, metavar="N", help="The most rows in each list. JSON and HTML have all.")]


@app.command()
def parse(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A log, a run's folder, or - for standard input.")],
    as_json: AsJson = False,
) -> None:
    """Show the tests and failures in a file, and store nothing."""
    from agonize.cli.triaging import parse_file

    parse_file(file, as_json)


@app.command()
def add(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Logs, folders, or - for standard input.")],
    db: Database = _DATABASE,
    commit: Annotated[str, typer.Option(metavar="SHA", help="The commit that was tested.", show_default=False)] = "",
    label: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="What they ran on, such as product=autopilot. Repeatable.")
    ] = None,
    date: Annotated[
        datetime | None, typer.Option(metavar="YYYY-MM-DD", help="When they ran, in UTC. Default: what each says.")
    ] = None,
) -> None:
    """Store the results of runs and logs. What has been added before changes nothing."""
    from agonize.cli.triaging import add_paths

    raise typer.Exit(add_paths(paths, db, commit, label or [], date.replace(tzinfo=UTC).timestamp() if date else None))


@app.command(context_settings={"ignore_unknown_options": True})  # a paste may begin with "--- FAIL"
def search(
    query: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE|TEXT",
            help="A log, - for standard input, a pasted failure, a test's name, a signature or some words.",
        ),
    ],
    db: Database = _DATABASE,
    as_json: AsJson = False,
    top: Top = 10,
) -> None:
    """Say how often, since when and where a failure has been seen. It stores nothing."""
    from agonize.cli.triaging import search_for

    search_for(query, db, as_json, top)


@app.command()
def report(
    db: Database = _DATABASE,
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown for a pull request.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page.")] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Only runs from this day on.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Only these attempts. Repeatable.")] = None,
    top: Top = 10,
) -> None:
    """Rank the stored failures by cost.

    It tells flaky, broken, new and fixed tests apart.
    """
    from agonize.cli.triaging import print_report

    if as_json and markdown:
        raise typer.BadParameter("Give --json or --markdown, not both.")
    form = "json" if as_json else "markdown" if markdown else "text"
    print_report(db, form, html, since.date().isoformat() if since else None, label or [], top)


@app.command()
def link(
    signature: Annotated[str, typer.Argument(metavar="SIGNATURE")],
    issue: Annotated[str | None, typer.Argument(metavar="ISSUE", help="Its address, or any name for it.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the signature's link.")] = False,
    db: Database = _DATABASE,
) -> None:
    """Link a signature to a known issue."""
    from agonize.cli.triaging import link_signature

    if bool(issue) == remove:
        raise typer.BadParameter("Give either an issue or --remove.")
    link_signature(db, signature, issue)
