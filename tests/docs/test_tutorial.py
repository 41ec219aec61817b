"""The tutorial's own code and commands, from a wheel, in an empty folder."""

import re
import shlex
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from rig import run, summary_of

pytestmark = pytest.mark.cluster

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The program, in an environment that has the wheel and borrows this one's libraries."""
    home = tmp_path_factory.mktemp("installed")
    venv.create(home, symlinks=True)
    assert run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", f"--wheel-dir={home}", ROOT).returncode == 0
    pip = [sys.executable, "-m", "pip", f"--python={home / 'bin/python'}"]
    assert run(*pip, "install", "-q", "--no-deps", *home.glob("*.whl")).returncode == 0
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert str(home) in run(home / "bin/python", "-c", "import agonize; print(agonize.__file__)").stdout
    return home / "bin/agonize"


def test_its_commands_pass_and_its_check_can_fail(installed, tmp_path):
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", TUTORIAL, re.DOTALL):
        (tmp_path / name).write_text(code)
    *steps, last = dict.fromkeys(re.findall(r"^agonize (.*?)(?:  +#.*)?$", TUTORIAL, re.MULTILINE))

    statuses = {step: run(installed, *shlex.split(step), cwd=tmp_path).returncode for step in steps}

    assert statuses == {step: int("test_unlabelled.py" in step) for step in steps}
    assert summary_of(tmp_path / "first")["tests"][0]["id"].startswith("e2e/test_fleets.py::")
    assert summary_of(tmp_path / "mine")["tests"][0]["checks"]["allocated-has-mode"] == "valid"
    assert summary_of(tmp_path / "caught")["tests"][0]["violations"][0]["check"] == "allocated-has-mode"
    assert run(installed, *shlex.split(last), cwd=tmp_path).stdout == "Removed the cluster default.\n"
