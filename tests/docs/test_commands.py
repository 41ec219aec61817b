"""The manual's commands and options are those of the command line and the Makefile."""

import re
import shlex

import pytest
import typer
from manual import ROOT, all_blocks, text_of

from agonize.cli.main import app
from agonize.settings import OPTIONS
from agonize.shipped import SUITES

CLI = typer.main.get_command(app)
MAKEFILE = (ROOT / "Makefile").read_text(encoding="utf-8")
# Those that the manual passes on to pytest.
PYTEST_OPTIONS = {"-k", "--alluredir"}


def commands_of(program):
    """The arguments of each call in a shell block, wherever on its line it stands."""
    lines = (line for block in all_blocks("sh", "console") for line in block.splitlines())
    calls = (re.search(rf"(?:^|\s){program} (.*)", line.partition(" #")[0]) for line in lines)
    return sorted({call[1].strip() for call in calls if call})


def parse(arguments):
    """Runs nothing, and raises if `agonize` would not understand them."""
    command, name = CLI, "agonize"
    while hasattr(command, "commands"):
        name, *arguments = arguments
        command = command.commands[name]
    parsed = command.make_context(name, arguments).params
    if name == "nightly":
        parse(["run", *(parsed["arguments"] or ())])
    if name == "run":
        passed_on = parsed["targets"] or ()
        assert {word for word in passed_on if word.startswith("-")} <= PYTEST_OPTIONS
        for file, _, test in (word.partition("::") for word in passed_on if word.partition("/")[0] in SUITES):
            assert not test or f"def {test}(" in (ROOT / file).read_text()


def parse_make(arguments):
    target, *assignments = arguments
    variables = dict(each.split("=", 1) for each in assignments)

    assert re.search(rf"^{target}:", MAKEFILE, re.MULTILINE)
    for name in variables:
        assert re.search(rf"[(, ]{name}\)", MAKEFILE), f"The Makefile does not use {name}"
    if target in SUITES:
        parse(["run", *shlex.split(variables.get("ARGS", ""))])


@pytest.mark.parametrize("command", commands_of("agonize"))
def test_agonize_commands_parse(command):
    parse(shlex.split(command))


@pytest.mark.parametrize("command", commands_of("make"))
def test_make_commands_parse(command):
    parse_make(shlex.split(command))


@pytest.mark.parametrize(
    ("parser", "command"),
    [
        (parse, "triage forget"),
        (parse, "up --retries 2"),
        (parse, "run --retires 2"),
        (parse, "nightly --retires 2"),
        (parse, "run e2e/test_fleets.py::test_nothing"),
        (parse_make, "e3e"),
        (parse_make, "e2e GATES=A=true"),
        (parse_make, "stress ARGS=--sook=2h"),
    ],
)
def test_a_wrong_command_would_be_noticed(parser, command):
    with pytest.raises(Exception, match=r"forget|retries|retires|test_nothing|e3e|GATES|sook"):
        parser(shlex.split(command))


def test_every_command_is_listed():
    listed = re.findall(r"^\| `agonize ([\w-]+)", text_of("reference/commands.md"), re.MULTILINE)

    assert sorted(listed) == sorted(CLI.commands)


def test_the_tables_of_options_name_each_setting_once():
    section = text_of("reference/commands.md").partition("\n## Options\n")[2].partition("\n#")[0]
    first_cells = re.findall(r"^\| (.+?) \| ", section, re.MULTILINE)

    assert sorted(re.findall(r"`--([\w-]+)", " ".join(first_cells))) == sorted(OPTIONS)
