"""Running other programs."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from agonize.errors import Unavailable

Command = Sequence[str | Path]
# A shell waits for a pipe that only the harness holds open, and then kills its own process group.
_GUARD = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


class CommandFailed(Unavailable):
    def __init__(self, command: Command, complaint: str) -> None:
        super().__init__(f"{Path(command[0]).name} failed: {complaint}")
        self.complaint = complaint


@contextmanager
def failing_as(kind: type[Exception], what: str, advice: str = "") -> Iterator[None]:
    """Turns the failure of a command into a message: what failed, the command's complaint, and the next step."""
    try:
        yield
    except CommandFailed as error:
        raise kind(f"{what}: {error.complaint}" + f"\n{advice}" * bool(advice)) from None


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


class BackgroundProcess:
    """It ends with the harness, however that ends. `channel` is a descriptor for it to inherit."""

    def __init__(self, command: Command, log: Path, env: Mapping[str, str], channel: int | None = None) -> None:
        self._log = log
        self._closed = False
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "guard", *command],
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
