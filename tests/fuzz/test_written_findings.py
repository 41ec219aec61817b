"""From a finding to its files, the summary, the page and triage."""

import ast
import dataclasses
import json
import subprocess
from types import SimpleNamespace

import pytest
from command_line import invoke
from fuzzing import outcome, program
from history_builder import NAMESPACE, allocate, complete, granted, server, wait
from history_builder import invoke as ask
from markdown_it import MarkdownIt
from msgspec.structs import replace
from pages import Page
from saved_runs import AGONES, MARKUP, write_history

from agonize.checks.base import Violation
from agonize.checks.catalog import CHECKS
from agonize.checks.evidence import Evidence
from agonize.errors import BadInput
from agonize.fuzz.closing import closing_lines
from agonize.fuzz.findings import Finding
from agonize.fuzz.ledger import Ledger
from agonize.fuzz.written.recipe import recipe
from agonize.fuzz.written.report import _source_of
from agonize.history.file import read_history
from agonize.program.file import read_program
from agonize.program.steps.faults import Inject
from agonize.program.steps.matches import Allocate, Sdk, SdkCall
from agonize.program.steps.objects import CreateFleet
from agonize.report.junit import write_junit
from agonize.report.page import write_page
from agonize.report.summary import Summary
from agonize.report.verdict import EXIT_STATUS, standing_of
from agonize.run.folder import RunFolder
from agonize.scenario.template import server_template

LABEL = {"key": "map", "value": "$(touch pwned) '`touch pwned`"}
STEPS = (CreateFleet(), Allocate(0), Sdk([SdkCall("PUT", "/metadata/label", LABEL)]))
FLEET = {"kind": "Fleet", "metadata": {"name": "fleet-1"}, "spec": {"template": server_template({}, "python")}}
HISTORY = (
    ask("make", "create", "Fleet", "fleet-1", request=FLEET),
    complete("make"),
    server("Ready"),
    allocate("1"),
    server("Allocated", op="1"),
    granted("1"),
    wait(5),
    ask(
        "call",
        "game",
        "GameServer",
        "a",
        "uid-a",
        {"do": "sdk", "method": "PUT", "path": "/metadata/label", "body": LABEL},
    ),
    complete("call", status=200),
)


class FuzzedRun:
    def __init__(self, out, seed=1):
        rendering = SimpleNamespace(tag="1.60.0", port_ranges={"default": (7000, 8000)})
        installation = SimpleNamespace(
            system=AGONES, gates={"Example": False}, rendering=rendering, kubernetes="1.34.3"
        )
        self.context = SimpleNamespace(
            out=out, installation=installation, repeating=lambda words: f"agonize run {words[0]}"
        )
        self.summary = Summary(seed=seed, cluster="embedded", system=AGONES, gates={}, images={}, started=seed)
        self.out, self.results, self.concluded = out, {}, False
        self.ledger = Ledger(self, note=lambda line: None, status=lambda line: None)
        out.mkdir(exist_ok=True)

    def trial(self, *signatures, steps=STEPS, **more):
        folder = self.out / f"attempts/fuzz-trial-{self.summary.trials}-abcdef"
        write_history(folder / "history.jsonl", *HISTORY)
        ran = outcome(program(*steps, **more), *signatures, folder=folder)
        ran.operations = 3
        self.ledger.count(ran)
        return ran

    def find(self, signature, check="allocation-kept", message="It went wrong.", known=False, **more):
        ran = self.trial(**more)
        proof = [Evidence(9, message)]
        ran.violations[signature] = Violation(
            check, "It holds.", f"{NAMESPACE}/a", message, proof, (known and signature) or None
        )
        self.ledger.found(Finding(signature, ran, 12.0, expected=known))
        return self

    def close(self):
        self.ledger.close()
        self.summary.tests = list(self.results.values())
        self.summary.write(self.out / "summary.json")
        write_junit(self.summary, self.out / "junit.xml")
        return EXIT_STATUS[standing_of(self.summary)]

    def read(self, part):
        return (self.out / getattr(self.summary.findings[-1], part)).read_text()


@pytest.fixture
def run(tmp_path):
    return FuzzedRun(tmp_path / "run")


def blocks_of(report):
    return {each.info: each.content for each in MarkdownIt().parse(report) if each.type == "fence"}


def test_the_summary_has_each_finding_and_only_their_trials_keep_files(run):
    run.trial()
    run.find("allocation-kept-1a2b3c").close()

    saved = json.loads((run.out / "summary.json").read_text())
    [finding] = saved["findings"]
    assert (saved["trials"], saved["operations"]) == (2, 6)
    assert finding.items() >= {"check": "allocation-kept", "known_fault": None, "steps": 3, "found_after": 12}.items()
    assert (finding["reproduced"], finding["tries"], finding["test"]) == (
        1,
        1,
        "findings/test_allocation_kept_1a2b3c.py",
    )
    assert read_program(run.out / finding["program"], "").steps == list(STEPS)
    assert len(list(run.out.glob("attempts/*"))) == 1


def test_only_known_faults_pass_anything_else_fails_and_no_sight_is_no_pass(tmp_path):
    known, new, idle, blind = (FuzzedRun(tmp_path / name) for name in "abcd")
    known.find("wasm-state-lost", known=True)
    new.find("wasm-state-lost", known=True).find("other-123456")
    blind.ledger.count(replace_undecided(blind.trial()))
    blind.ledger.count(replace_undecided(outcome(program(*STEPS))))
    for _ in range(5):
        blind.ledger.count(dataclasses.replace(outcome(program(*STEPS)), purpose="shrinking"))

    assert [each.close() for each in (known, new, idle, blind)] == [0, 1, 3, 3]
    assert "Failed: 1 finding, 1 known fault in 2 trials." in closing_lines(new.summary, new.out, ["Report"])
    assert "2 of 3 trials could not tell, most often for this: a gap" in blind.summary.doubts


def replace_undecided(ran):
    ran.undecided = "a gap"
    return ran


def test_the_test_is_python_with_the_markers_and_imports_that_it_needs(run):
    steps = (*STEPS, Inject("kill-controller"))

    test = run.find("a-1", message=f'"""{MARKUP}\nimport os', steps=steps, gates={"Example": True}).read("test")

    *imports, function = ast.parse(test).body[1:]
    assert list(map(ast.unparse, imports)) == ["import pytest", "from agonize.faults import Kill, Leader"]
    assert [ast.unparse(each).removeprefix("pytest.mark.") for each in function.decorator_list] == [
        "alone",
        "disruptive",
        "gates(Example=True)",
    ]
    assert [each.arg for each in function.args.args] == ["agones", "chaos"]


def test_the_test_of_a_breakage_that_only_a_replay_can_show_says_so(run):
    assert "--replay" in run.find("a-1", check="agones-recovers").read("test")


def test_the_report_has_the_promise_its_source_the_build_and_the_timeline(run):
    report = run.find("a-1", message=MARKUP, gates={"Example": True}).read("report")

    for words in ("It holds.", "Source: ", "`Agones 1.60.0`", "`Example=true`", "1 of 1 tries", "is Allocated"):
        assert words in report
    assert "privately" not in report
    assert "<img" not in MarkdownIt().render(report).replace("<!--", "")
    assert "\x1b" not in report


def test_the_report_of_a_crash_says_to_report_it_privately(run):
    assert "Report it privately" in run.find("a-1", check="components-stable").read("report")


@pytest.mark.parametrize("check", [each.name for each in CHECKS if each.name != "faults-landed"])
def test_every_promise_of_agones_has_a_source_to_quote(check):
    assert _source_of(check).startswith("Source: ")


def test_the_recipe_runs_with_only_kubectl_and_keeps_text_as_text(run, tmp_path):
    script = blocks_of(run.find("a-1").read("report"))["sh"]
    functions = 'sleep() { echo "sleep $1"; } >&2; kubectl() { printf "%s\\n" "$*" >&2; echo picked; }'
    functions += "; curl() { kubectl create; }"

    done = subprocess.run(
        ["sh", "-ec", f"{functions}\n{script}"], cwd=tmp_path, capture_output=True, text=True, check=True
    )

    create, request, pause, call, *_ = (each for each in done.stderr.splitlines() if "sleep 0." not in each)
    assert (create, request.split()[0], pause) == ("create -f -", "create", "sleep 6")
    assert call.startswith("exec picked -c game -- curl")
    assert json.loads(call.partition(" -d ")[2]) == LABEL
    assert not (tmp_path / "pwned").exists()
    assert "game.py" not in script


def test_the_recipe_of_operations_that_overlap_is_still_a_script(tmp_path):
    def told(operation, **command):
        return ask(operation, "game", "GameServer", "a", "uid-a", command)

    begun = told("w", do="watch"), told("e", do="echo"), allocate("1"), allocate("2"), wait(0.01)
    ready = told("r", do="sdk", method="POST", path="/ready", body={})
    ended = *map(complete, "we"), granted("1"), complete("2"), wait(1), ready, complete("r")
    write_history(tmp_path / "history.jsonl", *(step for each in begun for step in (each, wait(0.01))), *ended)
    script = recipe(read_history(tmp_path / "history.jsonl"), 99, f"{NAMESPACE}/a")
    fakes = 'sleep() { :; }; kubectl() { echo "$*" >> said; echo picked; }; curl() { echo picked; }'

    subprocess.run(["sh", "-ec", f"{fakes}\n{script}"], cwd=tmp_path, capture_output=True, check=True)

    assert "exec picked -c game" in (tmp_path / "said").read_text()


def test_the_page_shows_findings_and_what_was_not_explored(run):
    run.ledger.expect(SimpleNamespace(faults=["kill-node"]))
    run.find("wasm-state-lost", known=True).find("other-123456", message=MARKUP).close()
    run.summary.findings[0] = replace(run.summary.findings[0], test="../secret.py")
    (run.out.parent / "secret.py").write_text("hunter2")
    run.summary.write(run.out / "summary.json")

    write_page(run.out)

    page = Page((run.out / "report.html").read_text())
    for words in ("1 finding, 1 known fault in 2 trials", "def test_other_123456(agones)", "Not tried: kill-node"):
        assert words in page.text
    assert "hunter2" not in page.text
    assert not {"script", "img"} & set(page.tags)


@pytest.mark.parametrize("source", ["summary.json", "junit.xml"])
def test_triage_merges_the_findings_of_runs_with_different_seeds(tmp_path, source):
    runs = [FuzzedRun(tmp_path / f"run-{seed}", seed) for seed in (1, 2, 3)]
    runs[0].find("allocation-kept-aaaaaa", message="Server 1").find("allocation-kept-bbbbbb")
    runs[1].find("allocation-kept-aaaaaa", message="Server 2").find("wasm-state-lost", known=True)
    runs[2].trial()
    store = f"--db={tmp_path / 'triage.db'}"

    for each in runs:
        each.close()
        assert invoke("triage", "add", str(each.out / source), store).exit_code == 0
    report = json.loads(invoke("triage", "report", store, "--json").stdout)

    assert {each["reason"][-23:-1]: each["failures"] for each in report["real"]["signatures"]} == {
        "allocation-kept-aaaaaa": 2,
        "allocation-kept-bbbbbb": 1,
    }


def test_a_later_run_clears_the_findings_and_spares_a_file_of_the_users(run):
    run.find("a-1").close()
    (mine := run.out / "findings/test_mine.py").write_text("def test_mine(): ...")

    with pytest.raises(BadInput, match=r"test_mine\.py is not known"), RunFolder(run.out).reserved():
        pass
    mine.unlink()
    with (folder := RunFolder(run.out)).reserved():
        folder.begin()

    assert list(run.out.iterdir()) == []
