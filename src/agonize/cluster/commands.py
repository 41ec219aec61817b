"""Running other programs."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from agonize.errors import Unavailable

Command = Sequence[str | Path]


class CommandFailed(Unavailable):
    def __init__(self, command: Command, complaint: str) -> None:
        super().__init__(f"{Path(command[0]).name} failed: {complaint}")
        self.complaint = complaint


def run(
    command: Command,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: str | IO[bytes] = "",
    pass_fds: Sequence[int] = (),
) -> str:
    """The command's output. It runs in a session of its own, so that Ctrl-C reaches only us."""
    try:
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE if isinstance(stdin, str) else stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=env,
            pass_fds=pass_fds,
            start_new_session=True,
        ) as process:
            try:
                output, complaint = process.communicate(stdin if isinstance(stdin, str) else None, timeout)
            except BaseException:
                # With its children: those of kind would go on making nodes.
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
    except subprocess.TimeoutExpired:
        raise CommandFailed(command, f"no answer within {timeout:g} s") from None
    except OSError as error:
        raise CommandFailed(command, str(error)) from None
    if process.returncode:
        raise CommandFailed(command, last_lines(complaint or output) or f"status {process.returncode}")
    return output


def last_lines(text: str, count: int = 8) -> str:
    return "\n  ".join(line[:400] for line in text.strip().splitlines()[-count:] if line.strip())
