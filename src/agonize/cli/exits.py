"""Turns whatever ends a command early into one line and an exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from agonize.cluster.errors import SetupError
from agonize.cluster.signals import interrupted_status, termination_interrupts


@contextmanager
def exit_statuses() -> Iterator[None]:
    try:
        with termination_interrupts():
            yield
    except SetupError as error:
        print(f"agonize: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt as interrupt:
        print("agonize: interrupted", file=sys.stderr)
        sys.exit(interrupted_status(interrupt))
