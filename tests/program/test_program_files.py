import json

import pytest
from fuzzing import subject

from agonize.errors import BadInput
from agonize.fuzz.draw.programs import drawn
from agonize.program.file import MOST_STEPS, SIZE_LIMIT, read_program

# Format 1, as the first release with programs wrote it.
SAVED = """\
{
  "format": 1,
  "gates": {"ProcessorAllocator": true},
  "steps": [
    {"do": "server", "options": {"lists": {"guests": {"capacity": 2}}}},
    {"do": "sdk", "calls": [["POST", "/v1beta1/lists/guests:addValue", {"value": "ann"}]], "times": 2},
    {"do": "fault", "fault": "kill-sidecar", "when": "Allocated"},
    {"do": "together", "steps": [{"do": "allocate", "source": 0}, {"do": "delete", "what": "pod"}]}
  ]
}
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "program.json").write_bytes(content)
        return read_program(path, "Mend it.")

    return read


def test_a_saved_program_opens_and_is_saved_the_same(read):
    assert read(SAVED.encode()).encoded().decode() == SAVED


@pytest.mark.parametrize("seed", range(40))
def test_a_drawn_program_reads_back(read, seed):
    program = drawn(subject(), str(seed), disruptive=seed % 4 == 0)

    assert read(program.encoded()) == program


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + SAVED, SAVED.replace("\n", "\r\n"), json.dumps(json.loads(SAVED), indent="\t", sort_keys=True)],
    ids=["byte order mark", "CRLF", "tabs and sorted keys"],
)
def test_saved_another_way_it_is_the_same_program(read, text):
    assert read(text.encode()).digest == read(SAVED.encode()).digest


def of(*steps, **more):
    return json.dumps({"format": 1, "steps": steps} | more).encode()


PAUSE = {"do": "pause", "seconds": 1}
REFUSED = {
    "an unknown step": (of(PAUSE, {"do": "dance"}), "'dance' - at `$.steps[1].do`"),
    "a misspelt field": (of(PAUSE | {"secnods": 1}), "unknown field `secnods`"),
    "a misspelt fault": (of({"do": "fault", "fault": "kill-sidecra"}), "did you mean kill-sidecar?"),
    "a moment that is no state": (of({"do": "fault", "fault": "quota", "when": "soon"}), "not 'soon'"),
    "code as an option": (of({"do": "server", "options": {"a=exit(),b": 1}}), "no option 'a=exit(),b'"),
    "code as a gate": (of(PAUSE, gates={"a=exit()": True}), "$.gates"),
    "an option of the wrong type": (of({"do": "fleet", "options": {"labels": 5}}), "$.labels"),
    "a wrong stub": (of({"do": "autoscaler", "policy": {"type": "Wasm", "stub": {"url": "x"}}}), "unknown field `url`"),
    "too many calls": (of({"do": "sdk", "calls": [["GET", "/x"]], "times": 201}), "up to 200 calls"),
    "too many replicas": (of({"do": "fleet", "replicas": 10**6}), "<= 1000"),
    "too many steps": (of(*[PAUSE] * (MOST_STEPS + 1)), f"<= {MOST_STEPS}"),
    "a creation among steps at once": (of({"do": "together", "steps": [{"do": "fleet"}] * 2}), "'fleet'"),
    "no steps": (of(), "length >= 1"),
    "not a number": (of({"do": "edit", "what": "fleet", "patch": {"a": float("inf")}}), "not a finite number"),
    "half a character": (of({"do": "server", "name": "\ud800"}), "is not valid"),
    "newer": (of({"do": "dance"}, format=2), "has format 2"),
    "cut short": (SAVED[:200].encode(), "line 6"),
    "empty": (b"", "Expecting value"),
    "deeply nested": (b"[" * 200_000, "Mend it."),
    "UTF-16": (SAVED.encode("utf-16"), "is not UTF-8"),
    "too large": (of(PAUSE).ljust(SIZE_LIMIT + 1), "over the limit of 16 MiB"),
}


@pytest.mark.parametrize(("content", "says"), REFUSED.values(), ids=REFUSED)
def test_a_damaged_program_is_refused_with_the_cause(read, content, says):
    with pytest.raises(BadInput, match=r"program\.json") as raised:
        read(content)

    assert says in str(raised.value)
