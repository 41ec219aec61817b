"""The tutorial's own code and commands, from a wheel, in an empty folder."""

import re
import shlex
import sys
import sysconfig
import venv

import pytest
from examples import write_examples
from manual import ROOT, text_of
from rig import run, summary_of

pytestmark = pytest.mark.cluster

TUTORIAL = text_of("guide/tutorial.md")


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
    write_examples(tmp_path)
    folder = tmp_path / "tutorial"
    *steps, last = dict.fromkeys(re.findall(r"^agonize (.*?)(?:  +#.*)?$", TUTORIAL, re.MULTILINE))

    statuses = {step: run(installed, *shlex.split(step), cwd=folder).returncode for step in steps}

    assert statuses == {step: int("test_unlabelled.py" in step) for step in steps}
    assert summary_of(folder / "first")["tests"][0]["id"].startswith("e2e/test_fleets.py::")
    assert summary_of(folder / "mine")["tests"][0]["checks"]["allocated-has-mode"] == "valid"
    assert summary_of(folder / "caught")["tests"][0]["violations"][0]["check"] == "allocated-has-mode"
    assert run(installed, *shlex.split(last), cwd=folder).stdout == "Removed the cluster default.\n"
