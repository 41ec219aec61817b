"""`agonize compare` around a mock run, in which each workload reports what a test tells it to."""

import json
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from command_line import invoke

from agonize.compare import command_line, text
from agonize.compare.ratios import Ratio
from agonize.compare.workloads import WORKLOADS
from agonize.errors import Unavailable
from agonize.report.summary import Cause, Result, Summary
from agonize.run.folder import RunFolder
from agonize.scenario.workspace import Findings

AGONES = {"name": "agones", "version": "1.60.0"}


class MockRun:
    def __init__(self):
        self.out, self.builds = Path("out"), []
        self.summary = Summary(seed=1, cluster="kind", system=AGONES, gates={}, images={})
        installation = SimpleNamespace(system=AGONES, gates={}, images={}, replaced_by=self._install)
        self.context = SimpleNamespace(program="agonize", installation=installation)
        self.converge, self.ending = {"from": 10, "to": 10}, lambda name: "passed"
        self.conclude = Mock()

    def _install(self, build, progress):
        self.builds.append(build)
        return self.context.installation

    def play(self, attempt):
        measurement = {"name": "rollout.converge", "value": self.converge[attempt.side] + len(self.builds) / 1000}
        attempt.workspace.findings.measurements.append(measurement)

    def test(self, name, scenario, **requirements):
        side = "from" if "[from" in name else "to"
        scenario(SimpleNamespace(workspace=SimpleNamespace(findings=Findings()), side=side))
        outcome = self.ending(name)
        return Result(id=name, outcome=outcome, cause=Cause("test", "error", "<b>no</b> | good"), seconds=1)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (run := MockRun()).out.mkdir()
    monkeypatch.setattr(command_line, "start_run", contextmanager(lambda settings, simulates: (yield run)))
    monkeypatch.setattr(command_line, "resolve_build", Mock(**{"return_value.rendering.images": ["controller"]}))
    monkeypatch.setattr(command_line, "WORKLOADS", [replace(WORKLOADS[1], play=run.play)])
    return run


def compare(*arguments):
    done = invoke("compare", "--name=none", *arguments)
    return done.exit_code, done.output


@pytest.mark.parametrize(
    ("after", "status", "headline", "verdict"),
    [
        (12, 1, "Worse in 1 figure", "worse"),
        (8, 0, "No regression found", "better"),
        (10, 0, "No regression found", "no change"),
    ],
)
def test_the_table_the_page_and_the_markdown_agree_with_the_exit_status(run, after, status, headline, verdict):
    run.converge["to"] = after

    found, output = compare()

    [row] = (line for line in output.splitlines() if line.startswith("rollout.converge"))
    assert (found, row.endswith(f"3  {verdict}"), f"{after * 10 - 100:+}%" in row) == (status, True, True)
    page, markdown = ((run.out / f"comparison.{each}").read_text() for each in ("html", "md"))
    assert all(headline in each and verdict in each for each in (output, page, markdown))
    assert "<svg" in page
    assert "Not measured on both sides: rollout.stored_writes_per_server" in output
    assert json.loads((run.out / "comparison.json").read_text())["figures"][0]["verdict"] == verdict
    RunFolder(run.out).begin()
    assert not list(run.out.iterdir())


@pytest.mark.parametrize(
    ("turns", "outcome", "status"),
    [
        ("[to-2", "failed", 1),
        ("[from-2", "failed", 3),
        ("[", "failed", 3),
        ("[to-2", "inconclusive", 0),
        ("[to", "inconclusive", 3),
        ("[", "skipped", 3),
        ("[", "known-fault", 0),
    ],
)
def test_a_workload_that_goes_wrong_is_never_taken_for_no_change(run, turns, outcome, status):
    run.ending = lambda name: outcome if turns in name else "passed"

    found, output = compare()

    assert (found, f"The workload rollout {outcome} on --" in output) == (status, bool(status))
    assert "<b>no" not in (run.out / "comparison.html").read_text()


@pytest.mark.parametrize(
    ("low", "high", "shown"), [(0.82, 0.998, "-18% to -0%"), (0.998, 1.26, "-0% to +26%"), (1 - 1e-15, 1, "+0% to +0%")]
)
def test_an_interval_shows_whether_it_includes_no_change(low, high, shown):
    figure = Ratio(name="p50", workload="sdk", unit="s", better="lower", before=[1], after=[1], low=low, high=high)

    assert shown in text.cells(figure)


def test_too_little_time_cannot_tell(run):
    run.converge["to"] = 99

    status, output = compare("--for=5s")

    assert (status, len(run.builds), "Give a longer --for" in output) == (3, 2, True)


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (Unavailable("Helm failed"), 3)])
def test_what_was_measured_before_an_early_end_is_kept(run, error, status):
    run.ending = Mock(side_effect=["passed"] * 4 + [error])

    assert compare()[0] == status
    assert "## Did not finish" in (markdown := (run.out / "comparison.md").read_text())
    assert "| 2 | could not tell |" in markdown


def test_only_the_side_that_could_not_be_installed_is_called_so(run):
    run.context.installation.replaced_by = Mock(side_effect=Unavailable("Helm failed"))

    status, output = compare()

    assert (status, "from: Agones 1.60.0\nto:   Not installed" in output) == (3, True)


def test_each_side_has_its_own_settings_over_the_shared_ones(run):
    compare(
        "--from=1.58.0", "--set=a=1", "--to-set=studio.key=Hunter2-of-ours", "--from-gates=B=true", "--gates=A=true"
    )

    after, before = run.builds[:2]
    assert (before.agones, before.set, before.gates) == ("1.58.0", ("a=1",), ("A=true", "B=true"))
    assert (after.agones, after.set, after.gates) == ("1.58.0", ("a=1", "studio.key=Hunter2-of-ours"), ("A=true",))
    saved = "".join(file.read_text() for file in run.out.iterdir())
    assert ("--set=studio.key=REDACTED" in saved, "Hunter2" in saved) == (True, False)


def test_a_sides_image_takes_the_place_of_the_shared_one_of_its_name(run, monkeypatch):
    def archives(paths):
        held = {"all": ["all/controller", "all/sdk"], "controller": ["controller"]}
        files = (path.parent / name for path in paths for name in held.get(path.name, [path.name]))
        return [SimpleNamespace(path=file, images={file.name: str(file)}) for file in files]

    monkeypatch.setattr(command_line, "read_archives", archives)

    compare("--images=all", "--to-images=mine/controller")

    shown = [[str(Path(each).relative_to(Path.cwd())) for each in build.images] for build in run.builds[:2]]
    assert shown == [["all/sdk", "mine/controller"], ["all"]]
    status, output = compare("--images=all", "--to-images=mine/another-tag")
    assert (status, "The chart uses none of the images in" in output) == (2, True)


def test_a_figure_that_only_one_side_gives_cannot_tell(run, monkeypatch):
    def play(attempt):
        run.play(attempt)
        counted = {"name": "rollout.controller.cpu_per_server", "value": 1}
        attempt.workspace.findings.measurements += [counted] * (attempt.side == "from")

    monkeypatch.setattr(command_line, "WORKLOADS", [replace(WORKLOADS[1], play=play)])

    status, output = compare()

    assert status == 3
    assert "only one side gave 1 of the figures, such as rollout.controller.cpu_per_server" in output


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--workload=speed", "There is no workload 'speed'"),
        ("--for=soon", "--for: "),
        ("--cluster=existing", "needs a cluster that agonize makes"),
        ("--to=standin", "compared only with itself"),
        ("--to-images=missing.tar", "missing.tar"),
    ],
)
def test_mistakes_show_before_anything_is_installed(run, arguments, complaint):
    status, output = compare(arguments)

    assert (status, complaint in output, run.builds) == (2, True, [])
