"""Turns whatever ends a command early into one line and an exit status."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import typer

from agonize.cluster.signals import interrupted_status, termination_interrupts
from agonize.errors import SetupError, Unavailable


@contextmanager
def exit_statuses(complaint_file: Path | None = None) -> Iterator[None]:
    end = partial(_end, complaint_file)
    try:
        with termination_interrupts():
            yield
    except SetupError as error:
        end(str(error), error.exit_status)
    except KeyboardInterrupt as interrupt:
        end("interrupted", interrupted_status(interrupt))
    except (typer.Exit, typer.Abort):
        raise
    except BrokenPipeError:  # as under `| head`. Typer would exit with 1
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        end(f"{error.strerror or error}{f': {error.filename}' * bool(error.filename)}", Unavailable.exit_status)
    except Exception as error:
        if hasattr(error, "format_message"):  # a mistake in the options, which Typer explains
            _leave(complaint_file, error.format_message())
            raise
        # Python would exit with 1, which means a violation.
        end(f"this is a bug in agonize: {error!r}", Unavailable.exit_status, traceback.format_exc())


def _end(complaint_file: Path | None, complaint: str, status: int, trace: str = "") -> NoReturn:
    from agonize.report.terminal import say_aside

    _leave(complaint_file, complaint)
    with suppress(OSError):  # standard error may be on the disk that is full
        say_aside(f"{trace}agonize: {complaint}")
    sys.exit(status)


def _leave(file: Path | None, complaint: str) -> None:
    from agonize.report.terminal import printable

    with suppress(OSError):
        if file:
            file.write_text(printable(complaint), encoding="utf-8", errors="backslashreplace")
