import pytest
from fuzzing import violation

from agonize.fuzz.signature import signature_of

SDK = "The SDK of GameServer {} refused a valid PATCH /v1beta1/counters/{} with 500, with counter {}."
PANIC = "Pod agones-system/agones-{} panicked: {}"
BOUNDS = "runtime error: index out of range [{}] with length 1"


def signed(message, **more):
    return signature_of(violation(message, **more))


@pytest.mark.parametrize(
    "messages",
    [
        (
            SDK.format("trial-1-ab12cd/server-1", 'rooms {"count": 3}', "rooms at 1 of 5"),
            SDK.format("trial-22-ffffff/red-xkq-wtz", 'slots {"count": -1}', "slots at 0 of 1000"),
        ),
        (
            "GameServer t-1/blue is still Ready although it exited with code 1, after 35 s of quiet.",
            "GameServer t-2/red is still Allocated although it exited with code 137, after 51 s of quiet.",
        ),
        (
            PANIC.format(
                "controller-8cf-vtv", f'E0102 00:46:12.8 1 panic.go:236] "Observed a panic" panic="{BOUNDS.format(1)}"'
            ),
            PANIC.format("controller-77d-abc", f"panic: {BOUNDS.format(2)} [recovered, repanicked]"),
        ),
    ],
)
def test_names_numbers_and_times_make_no_difference(messages):
    assert len(set(map(signed, messages))) == 1


def test_the_first_of_several_reasons_stands_for_all():
    reasons = ["it was Error", "it was Error; its label a was not b", "its label a was not b"]

    alone, first, other = (signed(f"It matched no selector: {each}.") for each in reasons)

    assert alone == first != other


def test_other_words_checks_programs_and_panics_do():
    signatures = [
        signed("GameServer t-1/a went from Creating to Error."),
        signed("GameServer t-1/a went from Creating to Shutdown."),
        signed("GameServer t-1/a went from Creating to Shutdown.", check="b-check"),
        signed(PANIC.format("controller-1", f"panic: {BOUNDS.format(1)}")),
        signed(PANIC.format("allocator-1", f"panic: {BOUNDS.format(1)}")),
        signed(PANIC.format("allocator-1", '"Observed a panic" panic="assignment to entry in nil map"')),
        signed(PANIC.format("allocator-1", '"Observed a panic" panic="close of closed channel"')),
    ]

    assert len(set(signatures)) == len(signatures)


def test_a_signature_is_the_same_in_every_release_and_is_a_known_faults_name():
    """Triage databases hold them."""
    assert signed("GameServer t-1/a is wrong.") == "a-check-bd8f63"
    assert signed("GameServer t-1/a is wrong.", known_fault="wasm-state-lost") == "wasm-state-lost"
