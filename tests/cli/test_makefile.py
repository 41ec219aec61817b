import shlex
from pathlib import Path

import pytest
from rig import run


def arguments(*variables):
    done = run("make", "--dry-run", "--old-file=.venv/installed", "e2e", *variables, cwd=Path(__file__).parents[2])
    (line,) = (line for line in done.stdout.splitlines() if "agonize run" in line)
    return shlex.split(line)[3:]


def test_variables_reach_the_command_as_they_were_typed():
    assert arguments("AGONES=/it's a $chart", "FEATURE_GATES=A=true&B=false,C=true", "ARGS=-k 'a or b'") == [
        "--agones=/it's a $chart",
        "--gates=A=true&B=false,C=true",
        "-k",
        "a or b",
    ]


@pytest.mark.parametrize(
    ("images", "paths"), [("{0}/my build", ["my build"]), ("{0}/*.tar {0}/missing", ["a.tar", "b.tar", "missing"])]
)
def test_images_is_one_path_or_several(tmp_path, images, paths):
    for name in ("my build", "a.tar", "b.tar"):
        (tmp_path / name).touch()

    assert arguments(f"IMAGES={images.format(tmp_path)}") == [f"--images={tmp_path / path}" for path in paths]
