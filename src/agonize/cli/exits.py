"""Turns whatever ends a command early into one line and an exit status."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import typer

from agonize.cluster.errors import SetupError, Unavailable
from agonize.cluster.signals import interrupted_status, termination_interrupts


@contextmanager
def exit_statuses() -> Iterator[None]:
    try:
        with termination_interrupts():
            yield
    except SetupError as error:
        _end(f"agonize: {error}", error.exit_status)
    except KeyboardInterrupt as interrupt:
        _end("agonize: interrupted", interrupted_status(interrupt))
    except (typer.Exit, typer.Abort):
        raise
    except BrokenPipeError:  # as under `| head`. Typer would exit with 1
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        _end(
            f"agonize: {error.strerror or error}{f': {error.filename}' * bool(error.filename)}", Unavailable.exit_status
        )
    except Exception as error:
        if hasattr(error, "format_message"):  # a mistake in the options, which Typer explains
            raise
        # Python would exit with 1, which means a violation.
        _end(f"{traceback.format_exc()}agonize: this is a bug in agonize: {error!r}", Unavailable.exit_status)


def _end(words: str, status: int) -> NoReturn:
    from agonize.report.terminal import say_aside

    with suppress(OSError):  # standard error may be on the disk that is full
        say_aside(words)
    sys.exit(status)
