"""Calling `agonize` in this process."""

from unittest.mock import patch

from typer.main import get_command
from typer.testing import CliRunner

from agonize.cli.main import app

_COMMAND = get_command(app)


def invoke(*arguments, **options):
    # Typer would build every command anew for each call, which takes longer than most of them do.
    with patch("typer.testing._get_command", return_value=_COMMAND):
        return CliRunner().invoke(app, arguments, **options)
