"""Whole nights, with a script in place of `agonize run`. tests/standin has one on a cluster."""

import json
import shutil
import sys

import pytest
from command_line import invoke
from markdown_it import MarkdownIt
from pages import Page
from saved_runs import MARKUP, allocated_twice, attempt, write_run

from agonize.nightly import page as nightly_page
from agonize.nightly import state
from agonize.triage.sources import sources_in

# A suite's folder among the prepared ones is copied, and its file `end` says how the run ends.
SCRIPT = """#!/bin/sh
complaint=${3#--complaint-file=}
shift
if test "$3" = fuzz; then set -- "$1" "$2" run "$3" "$(echo "$@" | grep -o -e '--out=[^ ]*')" "$@"; fi
echo "$@" >> calls
if test -d "prepared/$4"; then cp -r "prepared/$4" "${5#--out=}"; fi
if test -f "prepared/$4.end"; then . "prepared/$4.end"; fi
"""


class Nights:
    def __init__(self, folder):
        self.folder, self.state = folder, folder / "reports/nightly"
        for suite in ("e2e", "stress", "chaos", "fuzz"):
            self.prepare(suite)

    def prepare(self, suite, *steps, end="", file="summary.json", **fields):
        folder = self.folder / "prepared" / suite
        (folder / "summary.json").unlink(missing_ok=True)
        write_run(folder, attempt(folder, suite, *steps, **fields), file=file)
        folder.with_suffix(".end").write_text(end)

    def run(self, *arguments):
        (self.folder / "calls").write_text("")
        return invoke("nightly", *arguments, catch_exceptions=False)

    @property
    def calls(self):
        return [line.split()[3:] for line in (self.folder / "calls").read_text().splitlines()]

    @property
    def summary(self):
        return (self.state / "summary.md").read_text()


def drawn_once(draw):
    """Most nights here have the same plots, which take most of their time."""
    plots = {}
    return lambda *values: plots.get(repr(values)) or plots.setdefault(repr(values), draw(*values))


PLOTTERS = {name: drawn_once(getattr(nightly_page, name)) for name in ("_bars_by_night", "_lines_by_night")}


@pytest.fixture
def nights(tmp_path, monkeypatch):
    for name, draw in PLOTTERS.items():
        monkeypatch.setattr(nightly_page, name, draw)
    (script := tmp_path / "python").write_text(SCRIPT)
    script.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(script))
    monkeypatch.chdir(tmp_path)
    return Nights(tmp_path)


def test_earlier_nights_are_the_baseline_unless_there_is_another(nights):
    def baselines(*arguments):
        nights.run("--suite=stress", *arguments)
        return [word for word in nights.calls[0] if word.startswith("--baseline")]

    assert baselines() == []
    assert baselines() == [f"--baseline={nights.state}"]
    assert baselines("--baseline=mine")[-1] == "--baseline=mine"
    (nights.folder / "pyproject.toml").write_text("[tool.agonize]\nbaseline = 'mine'")
    assert baselines() == []


def test_a_night_goes_on_past_a_failed_suite_and_the_next_compares_itself_with_it(nights):
    nights.prepare("e2e", *allocated_twice(), end="exit 1")

    first = nights.run("--agones=1.58.0", "-k", "x")

    assert (first.exit_code, [call[0] for call in nights.calls]) == (1, ["e2e", "stress", "chaos", "fuzz"])
    [(seed, retries, *rest)] = {(*call[2:4], *call[5:]) for call in nights.calls[:3]}
    assert (retries, rest) == ("--retries=2", ["--agones=1.58.0", "-k", "x"])
    assert first.stdout.endswith("Report: reports/nightly/index.html\n")
    for part in ("# Failed", "no earlier night", "demo/arena-1", "repeat: `agonize run e2e/", "## Triage report"):
        assert part in nights.summary

    nights.prepare("e2e")

    assert (nights.run().exit_code, nights.calls[0][2] != seed) == (0, True)
    assert "Compared with 1 earlier night" in nights.summary
    assert "### Passing again\n\n- `e2e/test_it.py::test_e2e` `F.`" in nights.summary
    assert "single-allocation" in (nights.state / "triage.html").read_text()
    assert {path.name for path in sources_in(nights.state, print)} == {"e2e", "stress", "chaos", "fuzz"}


def test_a_night_fuzzes_with_the_options_that_apply_and_keeps_its_corpus_beside_the_nights(nights):
    nights.run(
        "--suite=fuzz", "--fuzz-for=1h", "--seed=5", "--agones", "1.58.0", "--level=3", "--component=sdk", "-k", "x"
    )

    [[*_, length, corpus, area, agones, seed, out]] = nights.calls
    assert (length, area, agones, seed) == ("--for=1h", "--area=sdk", "--agones=1.58.0", "--seed=5")
    assert (corpus, out.rpartition("/")[2]) == (f"--corpus={nights.state / 'corpus'}", "fuzz")


@pytest.mark.parametrize(("option", "suites"), [("--allow-disruption", 4), ("--fail-on-flaky", 3)])
def test_a_night_fuzzes_an_existing_cluster_only_if_it_may_disturb_it(nights, option, suites):
    nights.run("--cluster=existing", "--context=theirs", option)

    assert len(nights.calls) == suites


def test_a_suite_that_cannot_start_or_is_killed_is_named_with_the_cause(nights):
    nights.prepare("chaos", file="unfinished.json", end="kill -9 $$")
    (nights.folder / "prepared/mine.end").write_text("echo 'Docker does not answer' >$complaint; exit 3")

    done = nights.run("--suite=mine", "--suite=chaos", "--suite=e2e")

    assert done.exit_code == 3
    assert "| Could not tell | it left no results (exit status 3): `Docker does not answer` |" in nights.summary
    assert "| `chaos` | Did not finish | 1 passed: `it was killed" in nights.summary
    assert "cut short" in next(nights.state.glob("nights/*/chaos/report.html")).read_text()


def test_a_night_in_which_every_test_is_skipped_has_not_passed(nights):
    nights.prepare("e2e", outcome="skipped")

    done = nights.run("--suite=e2e")

    assert (done.exit_code, "\nCould not tell: the night" in done.stdout) == (3, True)


def test_a_suite_that_fails_without_results_fails_the_night(nights):
    nights.run("--suite=e2e")
    (nights.folder / "prepared/plain.end").write_text("exit 1")

    assert nights.run("--suite=plain").exit_code == 1
    assert "no earlier night" not in nights.summary


def test_a_night_that_is_killed_leaves_its_own_results_so_far(nights):
    nights.run("--suite=e2e")
    nights.prepare("e2e", *allocated_twice(), end="cp -r reports/nightly in-e2e; exit 1")
    nights.prepare("stress", end="cp -r reports/nightly in-stress")

    nights.run()

    for file in ("summary.md", "index.html"):
        assert "Did not finish" in (nights.folder / "in-e2e" / file).read_text()
        assert "Newly failing" in (nights.folder / "in-stress" / file).read_text()
    assert "single-allocation" in (nights.folder / "in-stress/triage.html").read_text()


def test_a_signal_stops_the_suite_and_the_night_still_gets_its_summary(nights):
    stop = "trap 'touch stopped; exit 143' TERM; sleep 0.3; kill -TERM $PPID; for i in $(seq 300); do sleep 0.1; done"
    nights.prepare("e2e", file="unfinished.json", end=stop)

    done = nights.run()

    assert (done.exit_code, len(nights.calls), (nights.folder / "stopped").exists()) == (143, 1, True)
    assert "# Did not finish" in nights.summary


def test_bad_usage_is_told_from_a_failure_and_prunes_nothing(nights):
    nights.run("--suite=e2e", "--keep=1")
    (nights.folder / "prepared/typo.end").write_text("echo 'no --x' >$complaint; exit 2")

    assert nights.run("--suite=typo", "--keep=1").exit_code == 2
    assert len(list(nights.state.glob("nights/*/e2e"))) == 1
    assert "(exit status 2): `no --x`" in nights.summary


@pytest.mark.parametrize(
    ("option", "says"),
    [("--retires=1", "unrecognized arguments: --retires=1"), ("--time-limit=soon", "Invalid value for '--time-limit'")],
)
def test_a_mistake_in_the_options_of_the_real_program_becomes_the_complaint(tmp_path, monkeypatch, option, says):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test_plain.py").write_text("def test_it(): pass")

    done = invoke("nightly", "--suite=test_plain.py", option, catch_exceptions=False)

    [record] = tmp_path.glob("reports/nightly/nights/*/night.json")
    [run] = json.loads(record.read_text())["runs"]
    assert (done.exit_code, run["status"]) == (2, 2)
    assert says in run["complaint"]
    assert run["complaint"] in done.stdout


@pytest.mark.parametrize("before", [[], ["--level=1"], ["-k", "x"]])
def test_a_suite_named_without_its_option_is_not_added_to_every_run(nights, before):
    done = nights.run(*before, "stress")

    assert (done.exit_code, "--suite stress" in done.stderr, nights.calls) == (2, True, [])


@pytest.mark.parametrize("name", ["summary.md", "index.html", "allure-results/mine.json"])
def test_a_folder_with_files_that_a_night_would_replace_is_refused(nights, name):
    (file := nights.folder / name).parent.mkdir(exist_ok=True)
    file.write_text("mine")

    assert ([nights.run("--out=.").exit_code for _ in range(2)], file.read_text()) == ([2, 2], "mine")


def test_pruning_spares_what_a_user_keeps_in_a_night(nights, monkeypatch):
    monkeypatch.setattr(state, "NIGHTS_REMEMBERED", 1)
    nights.run("--suite=e2e")
    [night] = nights.state.glob("nights/*")
    (night / "findings").mkdir()
    (night / "notes.txt").touch()

    nights.run("--suite=e2e", "--keep=1")

    assert sorted(each.name for each in night.iterdir()) == ["findings", "notes.txt"]


def test_tonight_keeps_its_runs_after_the_clock_was_set_back(nights):
    nights.run("--suite=e2e")
    shutil.move(*nights.state.glob("nights/*"), nights.state / "nights/29990101-000000")

    nights.run("--suite=stress", "--keep=1")

    assert [each.parent.name for each in nights.state.glob("nights/*/*/summary.json")] == ["stress"]


def test_old_nights_lose_their_runs_and_then_their_record(nights, monkeypatch):
    monkeypatch.setattr(state, "NIGHTS_REMEMBERED", 2)
    for name in ("notes", "20200101-000000/mine"):
        (nights.state / "nights" / name).mkdir(parents=True)

    for _ in range(3):
        nights.run("--suite=e2e", "--keep=1")

    kept = [sorted(each.name for each in folder.iterdir()) for folder in sorted((nights.state / "nights").iterdir())]
    assert kept == [["mine"], ["night.json", "summary.md"], ["e2e", "night.json", "summary.md"], []]


def test_a_damaged_state_does_not_stop_a_night_but_a_newer_one_does(nights):
    nights.run("--suite=e2e")
    [record] = nights.state.glob("nights/*/night.json")
    record.write_text('{"form')
    (nights.state / "triage.db").write_text("no database" * 20)

    done = nights.run("--suite=e2e")

    assert (done.exit_code, "Left out the night" in done.stderr, "no triage tonight" in nights.summary) == (
        0,
        True,
        True,
    )
    record.write_text(json.dumps({"format": 2}))
    done = nights.run()
    assert (done.exit_code, "Upgrade agonize" in done.stderr, nights.calls) == (2, True, [])


def test_two_nights_do_not_share_a_folder(nights):
    with state.NightlyFolder(nights.state).held():
        done = nights.run()

    assert (done.exit_code, "Another nightly run" in done.stderr) == (2, True)


def test_markup_stays_text_in_the_summary(nights):
    nights.prepare("e2e", test=MARKUP, outcome="failed", reason=MARKUP, end="exit 1")

    nights.run("--suite=e2e")

    page = Page(MarkdownIt().enable("table").render(nights.summary))
    assert (set(page.tags) & {"img", "script"}, "<script>alert(1)</script> `a` |" in page.text) == (set(), True)


@pytest.mark.parametrize("name", ["summary.md", "index.html", "triage.html"])
def test_a_folder_with_no_night_and_a_file_that_one_would_replace_is_refused(nights, name):
    (nights.state / "nights").mkdir(parents=True)
    (nights.state / name).write_text("mine")

    done = nights.run()

    assert (done.exit_code, f"would replace {nights.state / name}" in done.stderr) == (2, True)
    assert ((nights.state / name).read_text(), nights.calls) == ("mine", [])
