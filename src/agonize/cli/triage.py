"""`agonize triage`: its commands and their options. Each imports what it needs when it runs."""

import os
import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from agonize.errors import BadInput
from agonize.report.words import one_line, visible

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
    file: Annotated[str, typer.Argument(metavar="FILE", help="A log, a folder, a zip file, or - for standard input.")],
    as_json: AsJson = False,
) -> None:
    """Show the tests and failures in a file, and store nothing."""
    from agonize.report.terminal import say
    from agonize.triage.sources import read_source, source_name
    from agonize.triage.terminal import parsed_lines, write_parsed_json

    if as_json:
        write_parsed_json(read_source(file), sys.stdout)
    else:
        say(*parsed_lines(read_source(file), source_name(file)))


@app.command()
def add(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Logs, folders, zip files, or - for standard input.")
    ],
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
    from agonize.report.terminal import say
    from agonize.triage.adding import add_paths
    from agonize.triage.database import opened
    from agonize.triage.store import Origin

    if not re.fullmatch(r"[\w.+/-]{0,100}", commit):
        raise BadInput(f"--commit takes a commit's id or a tag, not {one_line(commit)!r}.")
    when = date.replace(tzinfo=UTC).timestamp() if date else None
    given = Origin(name="", modified=0, when=when, commit=commit or None, labels=_labels(label or []))
    with opened(db, create=True) as database:
        results = add_paths(database, paths, given)
    say(f"{db}: {', '.join(f'{number:,} {result}' for result, number in results.items())}")
    raise typer.Exit(BadInput.exit_status if results["unreadable"] else 0)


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
    from agonize.report.terminal import say, say_json
    from agonize.triage.database import opened
    from agonize.triage.search import search_for
    from agonize.triage.terminal import search_text

    # Taken for words, a second file or a mistyped option would be answered with "never seen".
    if len(query) > 1 and any(re.match(r"--\w|-$", each) or os.path.isfile(each) for each in query):  # noqa: PTH113
        raise BadInput(f"Give one file, or one text in quotes, and only known options: {one_line(' '.join(query))}")
    with opened(db) as database:
        found = search_for(database, " ".join(query))
    if as_json:
        say_json(found)
    else:
        say(search_text(found, top))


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
    from agonize.report.terminal import say, say_aside, say_json
    from agonize.triage.analysis import make_report
    from agonize.triage.database import opened
    from agonize.triage.findings import Selection
    from agonize.triage.markdown import report_markdown
    from agonize.triage.terminal import report_text

    if as_json and markdown:
        raise typer.BadParameter("Give --json or --markdown, not both.")
    with opened(db) as database:
        found = make_report(
            database, Selection(since=str(since.date()) if since else None, labels=_labels(label or []))
        )
    if html:
        from agonize.triage.page import write_html

        write_html(found, html, db)
    if as_json:
        say_json(found)
    else:
        say((report_markdown if markdown else report_text)(found, top))
    if html:
        (say_aside if as_json or markdown else say)(f"\nWrote {html}")


@app.command()
def link(
    signature: Annotated[str, typer.Argument(metavar="SIGNATURE")],
    issue: Annotated[str | None, typer.Argument(metavar="ISSUE", help="Its address, or any name for it.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the signature's link.")] = False,
    db: Database = _DATABASE,
) -> None:
    """Link a signature to a known issue."""
    from agonize.report.terminal import say
    from agonize.triage.database import opened
    from agonize.triage.store import link_issue

    if bool(issue) == remove:
        raise typer.BadParameter("Give either an issue or --remove.")
    with opened(db) as database:
        reason = link_issue(database, visible(signature), issue and visible(issue))
    say(f"{one_line(signature)}  {one_line(reason)}\n  known issue: {one_line(issue or 'none')}")


def _labels(pairs: list[str]) -> dict[str, str]:
    labels = {}
    for pair in pairs:
        key, _, value = visible(pair).partition("=")
        if not key or not value:
            raise BadInput(f"--label takes KEY=VALUE, such as product=autopilot, not {one_line(pair)!r}.")
        labels[key] = value
    return labels
