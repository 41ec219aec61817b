"""A program that runs beside a test, and ends with the harness however that ends."""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agonize.cluster.commands import Command, last_lines

# A shell waits for a pipe that only the harness holds open, and then kills its own process group.
_GUARD = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


class Companion:
    """`channel` is a descriptor for it to inherit."""

    def __init__(self, command: Command, log: Path, env: Mapping[str, str], channel: int | None = None) -> None:
        self._log = log
        self._closed = False
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "companion", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                pass_fds=() if channel is None else (channel,),
                start_new_session=True,
            )
        self.pid = self._process.pid

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    def raise_if_it_dies(self) -> None:
        """Blocks until it ends."""
        self._process.wait()
        if not self._closed:
            raise ChildProcessError(self.last_words())

    def last_words(self) -> str:
        said = last_lines(self._log.read_text(errors="replace"), 3)
        return f"status {self._process.returncode}" + (f"\n  {said}" if said else "")

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            with suppress(OSError):  # the guard keeps the group, and so its id, until here
                os.killpg(self.pid, signal.SIGKILL)
            assert self._process.stdin
            self._process.stdin.close()
            self._process.wait()
