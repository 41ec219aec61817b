"""Small pieces of test output, and what the readers make of them."""

import json

from agonize.triage.formats import read_text
from agonize.triage.records import AttemptRecord, PackageFailure

ASSERTION = """\
    join_test.go:31: \n\
        \tError Trace:\t/src/arena/join_test.go:31
        \tError:      \tReceived unexpected error:
        \t            \tcontext deadline exceeded
        \t            \tknocking at the lobby door lobby-x7k2p
        \t            \tarena/kit.(*Kit).Knock
        \t            \t\t/src/arena/kit/kit.go:60
        \t            \ttesting.tRunner
        \t            \t\t/go/src/testing/testing.go:1900
        \tTest:       \tTestJoin
"""
PANIC = """\
panic: runtime error: index out of range [2] with length 0 [recovered]
\tpanic: runtime error: index out of range [2] with length 0

goroutine 8 [running]:
testing.tRunner.func1.2({0x574440, 0xc0000980f0})
\t/go/src/testing/testing.go:1800 +0x237
panic({0x574440?, 0xc0000980f0?})
\t/go/src/runtime/panic.go:780 +0x132
arena/deck.(*Deck).draw(...)
\t/src/arena/deck/deck.go:3
arena/deck.TestPick.func1(0xc00001e6c8?)
\t/src/arena/deck/deck_test.go:5 +0x1a
"""
HANG = """\
panic: test timed out after 10m0s
\trunning tests:
\t\tTestMatch (10m0s)
\t\tTestMatch/endless (9m59s)

goroutine 3 [running]:
testing.(*M).startAlarm.func1()
\t/go/src/testing/testing.go:2800 +0x354
"""
RACE = """\
==================
WARNING: DATA RACE
Read at 0x00c0000c0040 by goroutine 8:
  arena.(*Board).total()
      /src/arena/board.go:12 +0x29

Previous write at 0x00c0000c0040 by goroutine 7:
  runtime.mapassign()
      /go/src/runtime/map.go:500 +0x0
  arena.(*Board).add()
      /src/arena/board.go:8 +0x66
  arena.TestScore.func1()
      /src/arena/board_test.go:9 +0x92
==================
"""
SPEC = """\
------------------------------
• [{state}] [0.002 seconds]
Lobby [It] {name}
/src/arena/lobby_test.go:6

  Timeline >>
  STEP: knocking @ 01/02/31 03:04:05.1
  [{state}] in [It] - /src/arena/lobby_test.go:7 @ 01/02/31 03:04:05.2
  << Timeline

  [{state}] {said}
  In [It] at: /src/arena/lobby_test.go:7 @ 01/02/31 03:04:05.2
{after}------------------------------
"""
SUITE = """\
Running Suite: Lobby - /src/arena
Will run 4 of 4 specs
{specs}
Summarizing 1 Failure:
  [FAIL] Lobby [It] seats a player
Ran 4 of 4 Specs in 0.003 seconds
FAIL! -- 3 Passed | 1 Failed | 0 Pending | 0 Skipped
--- FAIL: TestLobby (1.00s)
FAIL
FAIL\tarena\t1.033s
"""
UNEXPECTED = """Unexpected error:
      <*errors.errorString | 0xc000123>: \n\
      every seat is taken
      {
          s: "every seat is taken",
      }
  occurred"""


def spec(said, name="seats a player", state="FAILED", after=""):
    return SPEC.format(said=said, name=name, state=state, after=after)


GINKGO = "=== RUN   TestLobby\n" + SUITE.format(specs=spec(UNEXPECTED))
PYTEST = """\
=================== test session starts ===================
collecting ... collected 2 items

tests/test_door.py::test_opens PASSED                [ 50%]
tests/test_door.py::TestLatch::test_holds[2] FAILED  [100%]

======================== FAILURES =========================
_________________ TestLatch.test_holds[2] _________________

    def test_holds(self, turns):
>       raise OSError("the latch has come loose")
E       OSError: the latch has come loose

tests/test_door.py:5: OSError
================= short test summary info =================
FAILED tests/test_door.py::TestLatch::test_holds[2] - OS...
=============== 1 failed, 1 passed in 0.04s ===============
"""


class Found:
    def __init__(self, records):
        *records, self.source = records
        self.attempts = [each for each in records if isinstance(each, AttemptRecord)]
        self.outcomes = [(each.test, each.outcome) for each in self.attempts]
        self.reasons = {each.test: each.reason for each in self.attempts if each.signature}
        self.packages = {each.package: each.reason for each in records if isinstance(each, PackageFailure)}
        self.signatures = sorted(each.signature for each in records if each.signature)


def read(text):
    return Found(read_text(text, "the log"))


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def events(test, outcome, output="", package="arena"):
    """Of one test, or with no test of the package."""
    common = {"Time": "2031-01-02T03:04:05.123456789Z", "Package": package} | ({"Test": test} if test else {})
    actions = [
        {"Action": "run" if test else "start"},
        *({"Action": "output", "Output": line} for line in output.splitlines(keepends=True)),
        *([{"Action": outcome, "Elapsed": 1.5}] if outcome else []),
    ]
    return "".join(json.dumps(common | each) + "\n" for each in actions)
