"""`agonize rehearse`: its commands and their options. Each imports what it needs when it runs."""

from typing import Annotated, NoReturn

import typer

from agonize.cli.options import each_side, text_option, with_settings, words_of
from agonize.settings import names_in

app = typer.Typer(
    help="Try your own Fleet and Helm values: a rollout, a load, a drain, a lost node, or an upgrade of Agones.",
    epilog="Exit status: 0 passed; 1 a broken limit or guarantee, or it did not finish; 2 bad input; 3 could not tell.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_NOT_FOR_ALL = ("agones", "chaos-mesh", "game-image")
_FILES = "A file of manifests, a folder of them, or - for standard input."


Files = Annotated[list[str], typer.Argument(metavar="FLEET...", help=_FILES)]
Allocated = Annotated[str | None, text_option("allocated", "N%", "The share of servers in matches. Default: 50%.")]
MatchLength = Annotated[str | None, text_option("match-length", "DURATION", "Default: 30s.")]
MinReady = Annotated[int | None, typer.Option(metavar="N", min=0, help="Fail if fewer are ever Ready.")]


def _shared(
    fleet: Annotated[str | None, text_option("fleet", "NAME", "Which Fleet, if the files hold several.")] = None,
    game: Annotated[str | None, text_option("game", "own|builtin", "builtin swaps in agonize's game server.")] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Use simulated nodes, where no game runs.")] = False,
    replicas: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Start with N servers, and scale autoscalers and quotas alike."),
    ] = None,
    ready_timeout: Annotated[
        str | None, text_option("ready-timeout", "DURATION", "How long to wait for a server to be Ready. Default: 2m.")
    ] = None,
    activate: Annotated[
        list[str] | None, text_option("activate", "SCHEDULE", "Rehearse a Schedule as active, by its id. Repeatable.")
    ] = None,
    then: Annotated[
        str | None,
        text_option(
            "then", "shutdown|ready|game", "What follows a match. With game, yours ends its own. Default: shutdown."
        ),
    ] = None,
    probe: Annotated[str | None, text_option("probe", "MESSAGE", "Send this to each match, which must answer.")] = None,
    player: Annotated[
        str | None,
        text_option("player", "COMMAND", "Run your bot for each match, with {address} and {port} filled in."),
    ] = None,
    max_players: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1000, help="The most bots at once. Default: 50.")
    ] = None,
    sessions: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=1000, help="How many share a server under a label lock. Default: 4."),
    ] = None,
    max_lost: Annotated[int | None, typer.Option(metavar="N", min=0, help="Fail if more matches are lost.")] = None,
    max_refused: Annotated[
        str | None, text_option("max-refused", "N|N%", "Fail if more get no server that answers.")
    ] = None,
    max_outage: Annotated[
        str | None,
        text_option(
            "max-outage", "DURATION", "Fail if no server is Ready, or in an upgrade Agones is down, for longer."
        ),
    ] = None,
    budget: Annotated[
        list[str] | None, text_option("budget", "'NAME <= LIMIT'", "A limit on any figure. Repeatable.")
    ] = None,
) -> None:
    """The options that every rehearsal takes."""


_SETTINGS = [
    *(each for each in names_in("build", "cluster", "kind", "existing") if each not in _NOT_FOR_ALL),
    *("seed", "out", "keep-on-failure"),
]


def _rehearse(call: typer.Context) -> NoReturn:
    from agonize.rehearse.command_line import rehearse

    raise typer.Exit(rehearse(str(call.command.name), call.params, list(words_of(call))))


@app.command()
@with_settings("agones", *_SETTINGS, beside=[_shared])
def rollout(
    call: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", help=_FILES)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same, as it will be.")],
    beside: Annotated[list[str] | None, text_option("with", "FILE", "More manifests, for both. Repeatable.")] = None,
    allocated: Allocated = None,
    match_length: MatchLength = None,
    timeout: Annotated[
        str | None,
        text_option("timeout", "DURATION", "Fail if the rollout takes longer. Default: 3m and four matches."),
    ] = None,
    min_ready: MinReady = None,
    **shared: object,
) -> None:
    """Roll a new version of your Fleet out while matches start and end."""
    _rehearse(call)


@app.command()
@with_settings("allocator", "load-workers", "agones", *_SETTINGS, beside=[_shared])
def load(
    call: typer.Context,
    files: Files,
    match_length: Annotated[str, text_option("match-length", "DURATION", "As in 90s or 10m.")],
    rate: Annotated[
        str | None, text_option("rate", "N[/s|/m|/h]", "Requests for a server, arriving at random.")
    ] = None,
    duration: Annotated[
        str | None,
        text_option("duration", "DURATION", "How long --rate lasts. Default: three matches, and at least 1m."),
    ] = None,
    load_profile: Annotated[
        str | None, text_option("load-profile", "FILE", "A load profile, in place of --rate.")
    ] = None,
    route: Annotated[str | None, text_option("route", "kubernetes|grpc|rest", "Default: kubernetes.")] = None,
    min_ready: MinReady = None,
    max_p99: Annotated[
        str | None, text_option("max-p99", "DURATION", "Fail if over 1% of answers take longer.")
    ] = None,
    **shared: object,
) -> None:
    """Send your Fleet the requests of a launch day."""
    _rehearse(call)


@app.command()
@with_settings("agones", *_SETTINGS, beside=[_shared])
def drain(
    call: typer.Context,
    files: Files,
    allocated: Allocated = None,
    match_length: MatchLength = None,
    timeout: Annotated[
        str | None, text_option("timeout", "DURATION", "Fail if the drain takes longer. Default: 1m and four matches.")
    ] = None,
    min_ready: MinReady = None,
    **shared: object,
) -> None:
    """Drain the node that has most of your Fleet, while matches start and end."""
    _rehearse(call)


@app.command()
@with_settings("agones", *_SETTINGS, beside=[_shared])
def node_loss(
    call: typer.Context,
    files: Files,
    allocated: Allocated = None,
    match_length: MatchLength = None,
    removed_after: Annotated[
        str | None,
        text_option("removed-after", "DURATION", "How long the Node stays once it is not Ready. Default: 0s."),
    ] = None,
    min_ready: MinReady = None,
    **shared: object,
) -> None:
    """Lose the node that has most of your Fleet, while matches start and end."""
    _rehearse(call)


@app.command()
@with_settings(*_SETTINGS, beside=[each_side, _shared])
def upgrade(
    call: typer.Context,
    start: Annotated[str, text_option("from", "VERSION|CHART", "The Agones that you run.")],
    to: Annotated[str, text_option("to", "VERSION|CHART", "The one to upgrade to.")],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FLEET]...", help=f"{_FILES} Default: a built-in Fleet.")
    ] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Then have Helm roll the upgrade back.")] = False,
    rate: Annotated[
        str | None,
        text_option("rate", "N[/s|/m|/h]", "Requests for a server. Default: enough to keep half of them busy."),
    ] = None,
    match_length: Annotated[str | None, text_option("match-length", "DURATION", "Default: 5s.")] = None,
    **shared: object,
) -> None:
    """Upgrade Agones in place, with Helm, while matches go on and others start and end."""
    _rehearse(call)
