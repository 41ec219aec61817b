import errno
import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from agonize.cli.exits import exit_statuses
from agonize.cli.main import app


@pytest.mark.parametrize(
    ("error", "last_line"),
    [
        (OSError(errno.ENOSPC, "No space left on device", "a.json"), "agonize: No space left on device: a.json"),
        (KeyError("x"), "agonize: this is a bug in agonize: KeyError('x')"),
    ],
)
def test_no_crash_exits_as_a_violation_does(error, last_line, capsys):
    with pytest.raises(SystemExit) as end, exit_statuses():
        raise error

    assert (end.value.code, capsys.readouterr().err.splitlines()[-1]) == (3, last_line)


def test_escapes_in_a_history_are_printed_as_text(tmp_path):
    panic = {"type": "panic", "pod": {"kind": "Pod", "namespace": "a", "name": "b"}, "line": "\x1b[2J" + "x" * 9000}
    events = [{"type": "history", "format": 1, "name": "x", "started": 1}, panic, {"type": "end"}]
    (tmp_path / "history.jsonl").write_text("".join(json.dumps(each) + "\n" for each in events))

    done = CliRunner().invoke(app, ["check", str(tmp_path)], color=True)

    assert (done.exit_code, "\x1b" in done.output, r"\x1b[2J" in done.output) == (1, False, True)
    assert max(map(len, done.output.splitlines())) <= 2000


def test_a_closed_pipe_is_no_violation(tmp_path):
    (tmp_path / "history.jsonl").write_text('{"type":"history","format":1,"name":"t","started":0}\n{"type":"end"}\n')
    reading, writing = os.pipe()
    os.close(reading)

    done = subprocess.run([sys.executable, "-m", "agonize", "check", tmp_path], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert (done.returncode, done.stderr) == (141, b"")
