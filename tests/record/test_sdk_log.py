import json

from agonize.history.events import SdkLogEnded, Target
from agonize.record.pod_logs import SdkLog

SERVER = Target("GameServer", "test", "a", "uid")
START = {"log": "start", "time": 1}
BEGIN = {"log": "sdk-begin", "call": 1, "method": "POST", "path": "/shutdown", "body": {}, "start": 2}
RETURN = BEGIN | {"log": "sdk", "end": 3, "status": 200, "reply": {}, "error": None}
EXIT = {"log": "exit", "code": 0, "lines": 4, "time": 4}


def read(*entries):
    log = SdkLog(SERVER)
    lines = [entry if isinstance(entry, bytes) else json.dumps(entry).encode() for entry in entries]
    return [*(event for line in lines for event in log.read(line)), *log.end()]


def test_call_is_recorded_once_with_its_times():
    call, end = read(START, BEGIN, RETURN, EXIT)

    assert (call.server, call.path, call.start, call.end, call.status) == (SERVER, "/shutdown", 2, 3, 200)
    assert end == SdkLogEnded(SERVER, whole=True)


def test_call_in_flight_at_a_kill_has_no_status():
    call, end = read(START, BEGIN)

    assert (call.path, call.status, end.whole) == ("/shutdown", 0, False)


def test_log_without_its_first_line_is_not_whole():
    assert not read(RETURN, EXIT)[-1].whole


def test_log_that_lacks_a_line_in_the_middle_is_not_whole():
    assert not read(START, RETURN, EXIT)[-1].whole


def test_other_output_is_passed_over():
    assert read(START, b"Traceback (most recent call last):", b"[1]", b'{"a": "\xff"}', b"", EXIT | {"lines": 2}) == [
        SdkLogEnded(SERVER, whole=True)
    ]
