"""`python -m MODULE` in a process of its own, forked from one that has already imported the libraries.

That saves a second or two for each. What depends on a fresh interpreter needs `rig.run`.
"""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess
from unittest.mock import patch

_UNTOUCHED = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["fork_parent"])


def run_module(module, arguments, cwd, environment, stdin, merged, timeout):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("stdin", "stdout", "stdout" if merged else "stderr")]
        files[0].write_text(stdin)
        process = _FORKS.Process(target=_become, args=(module, arguments, cwd or Path.cwd(), environment, files))
        # The first call starts the parent, which must not keep what that one test has set.
        with patch.dict(os.environ, _UNTOUCHED, clear=True, PYTHONPATH=environment["PYTHONPATH"]):
            process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"{module} did not end in {timeout} s"
        finally:
            process.kill()
        stderr = "" if merged else files[2].read_text()
        return CompletedProcess([module, *arguments], process.exitcode, files[1].read_text(), stderr)


def _become(module, arguments, cwd, environment, files):
    for number, file in enumerate(files):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin = os.fdopen(0, closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.path[:0] = [str(Path.cwd()), *environment["PYTHONPATH"].split(os.pathsep)]
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__", alter_sys=True)
