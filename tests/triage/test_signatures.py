from xml.sax.saxutils import escape, quoteattr

import pytest
from reading import ASSERTION, events, read

from agonize.triage import signatures
from agonize.triage.signatures import mask, near_matches, signature_of


def signature(message, test="TestJoin", before=""):
    said = message if message.startswith(" ") else f"    a_test.go:7: {message}\n"
    [only] = read(f"=== RUN   {test}\n{before}{said.replace('TestJoin', test)}--- FAIL: {test} (1.00s)\n").signatures
    return only


def asserted(*error, note=None):
    lines = [
        "Error Trace:\ta_test.go:7",
        "Error:      \t" + "\n        \t            \t".join(error),
        "Test: \tTestJoin",
    ]
    lines += [f"Messages:   \t{note}"] if note else []
    return "    a_test.go:7: \n" + "".join(f"        \t{line}\n" for line in lines)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("lost game-serverhvjnj, simple-fleet-1.0fdmj4 and default/lobby-x7k2p", "lost <name> and <name>"),
        ("lost 1925089445/game-servercjm89 on gke-pool-3f2a", "lost <name> on <name>"),
        ("uid 0f8fad5b-d9cb-469f-a165-70867728950e at 0xc000123abc", "uid <name> at <n>"),
        ("udp 10.0.0.1:3300->[fd00::1]:7000 via gate.example.test:443", "udp <address>-><address> via <address>"),
        ('Get "https://10.0.0.1/apis/x?y=1": EOF', 'Get "<url>": EOF'),
        ("at 2031-01-02 03:04:05.678 after 1m30.5s, 3 of 1,200", "at <time> after <n> of <n>"),
        ("open /tmp/x123/a.yaml in /src/kit/kit.go:12", "open <path> in kit.go:<n>"),
        ('secrets "door-key" is in namespace default', 'secrets "<name>" is in namespace <name>'),
        ("made {a [{b 1}] map[c:{2}]} and map[d:3] but {cut [off", "made {...} and {...} but {...}"),
        ("saw {Name:a State:Unhealthy Ports:[{Port:7}]}", "saw {State=Unhealthy}"),
        ("status 503, exit code 137, then 503 servers", "status 503, exit code 137, then <n> servers"),
        ("pod \u201cdoor\u201d isn\u2019t there", 'pod "<name>" isn\'t there'),
        ("want 201, got 422", "want 201, got 422"),
        ("want 200, got 199", "want <n>, got <n>"),
        ("x509 over http2 with int32 strengths in v1beta1", "x509 over http2 with int32 strengths in v1beta1"),
    ],
)
def test_masks(text, masked):
    assert mask(text) == masked


ROOT = "knocking at the lobby door lobby-b4z9q: context deadline exceeded"


@pytest.mark.parametrize(
    "message",
    [
        f"Could not join: {ROOT}",
        f"the match should have begun: making {{Name:a Seats:[1 2]}} failed: {ROOT}",
        asserted("Received unexpected error:", ROOT, note="while seating 3 players"),
        asserted("Could not join", note=ROOT),
        asserted(f'Expected nil, but got: &errors.errorString{{s:"making {{{"[1 2] " * 900}}}: {ROOT}"}}'),
        asserted(f'Expected nil, but got: &errors.errorString{{s:"{ROOT}"}}'),
    ],
)
def test_one_cause_has_one_signature_however_a_test_wraps_it(message):
    assert signature(message, "TestOther") == signature(ASSERTION)


def test_one_cause_has_one_signature_in_every_format():
    logs = [
        events("TestA", "fail", ASSERTION),
        f'<testsuite><testcase name="TestB"><failure message="Failed">{escape(ASSERTION)}</failure></testcase>',
        f'<testsuite><testcase name="TestC"><failure message={quoteattr(f"Could not join: {ROOT}")}/></testcase>',
    ]

    assert [read(log).signatures for log in logs] == [[signature(ASSERTION)]] * 3


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("wait timed out: server reached state Error", "wait timed out: server reached state Unhealthy"),
        ("waiting for the Fleet: context deadline exceeded", "waiting for the Secret: context deadline exceeded"),
        (
            asserted("Not equal: ", "expected: 201", "actual  : 422"),
            asserted("Not equal: ", "expected: 201", "actual  : 503"),
        ),
        (asserted("Should be true", note="gate is open"), asserted("Should be true", note="lamp is lit")),
        (
            asserted("Target error should be in err chain:", 'expected: "gone"', 'in chain: "disk is full"'),
            asserted("Target error should be in err chain:", 'expected: "gone"', 'in chain: "door is locked"'),
        ),
        ("exceeded quota: q, requested: pods=1, used: pods=3", "bad limit range: q, requested: pods=1, used: pods=3"),
    ],
)
def test_different_causes_stay_apart(one, other):
    assert signature(one) != signature(other)


@pytest.mark.parametrize(
    "vague",
    [
        "context deadline exceeded",
        asserted("Should be true"),
        asserted("Not equal: ", "expected: 1", "actual  : 2"),
        asserted("Not equal: ", 'expected: []string{"a"}', "actual  : []string(nil)"),
        asserted("Not equal: ", "expected: int32(1)", "actual  : int64(1)"),
        asserted("Not equal: ", 'expected: map[string]int{"a":1}', "actual  : &v1.Fleet{Replicas:1}"),
        asserted("elements differ"),
        asserted("[]int{1, 2} does not contain 3"),
        asserted("Max difference between 1 and 3 allowed is 1, but difference was -2"),
    ],
)
def test_a_vague_reason_is_one_cause_only_within_a_test_wherever_its_line_is(vague):
    assert signature(vague) != signature(vague, "TestOther")
    assert signature(vague) == signature(vague.replace(":7", ":90"), "TestJoin/again")


def test_the_methods_of_a_suite_do_not_share_a_vague_reason():
    vague = asserted("Should be true")

    assert signature(vague, "TestSuite/TestDraw") != signature(vague, "TestSuite/TestDeal")
    assert signature(vague, "TestSuite/TestDraw") == signature(vague, "TestSuite/TestDraw/again")


def test_a_vague_reason_from_a_shared_helper_is_one_cause():
    said = "    kit.go:40: context deadline exceeded\n"

    assert signature(said) == signature(said, "TestOther")


def test_one_time_out_is_told_from_another_by_what_the_test_last_saw():
    def saw(state, test="TestJoin"):
        return f'time="now" level=info msg="Polling" awaitingState=Ready currentState={state} test={test}\n'

    starting = signature(ROOT, before=saw("Starting"))

    assert starting != signature(ROOT, before=saw("Starting") + saw("Scheduled"))
    assert starting == signature(ROOT, before=saw("Creating") + saw("Starting") + saw("Scheduled", "TestOther"))
    assert signature(ROOT) == signature(ROOT, before=saw("Starting") + saw("Ready"))
    assert signature("seat is taken") == signature("seat is taken", before=saw("Starting"))


def test_a_signature_is_fixed_for_its_version():
    assert (signatures.VERSION, signature_of("seat is taken")) == (1, "f872fb79c411")


def test_near_matches_are_few_and_best_first():
    reason = "waiting for GameServer <name> to be Ready: context deadline exceeded"
    candidates = {
        "other state": reason.replace("Ready", "Reserved"),
        "unrelated": "secrets <name> already exists",
        "with more": f"{reason} (last seen with no state)",
    }

    assert near_matches(reason, candidates) == ["with more", "other state"]
    assert len(near_matches(reason, {str(number): reason for number in range(50)})) == 3
    assert near_matches("", {"empty": ""}) == []
