"""Short ways to write a history by hand. Every step goes through JSON, as a recorded one does."""

import copy

import msgspec
import pytest

from agonize.checks.judge import Judge, judge
from agonize.history.events import AnyEvent
from agonize.history.objects import FLEET_LABEL, LAST_ALLOCATED_ANNOTATION, OPERATION_ANNOTATION

NAMESPACE = "demo"
WATCHES = ("gameserver", "gameserverset", "fleet", "pod")
CUT = {"type": "cut"}  # the history stops here, with no Ended
SETTLED = {"type": "settled", "waited": 45}
PLACE = {"address": "10.0.0.1", "nodeName": "node-1", "ports": [{"name": "game", "port": 7001}]}


def case(name, *steps, verdict, says=""):
    """A row of a table. `says` is part of the one violation's message, or of a doubt."""
    return pytest.param(steps, verdict, says, id=name)


def table(*cases):
    return pytest.mark.parametrize(("steps", "verdict", "says"), cases)


def assert_verdict(check, steps, verdict, says):
    judgement = judge(events := history(*steps), [check])
    assert judgement.verdict == verdict, judgement
    assert judged_while_asked(events, check) == judgement
    assert not any("crashed" in doubt for doubt in judgement.doubts), judgement
    if verdict == "invalid":
        [violation] = judgement.violations
        assert says in violation.message
        assert violation.object in violation.message
        assert 2 <= len(violation.evidence) <= 4
    elif verdict == "unknown":
        assert says in " ".join(judgement.doubts)


def judged_while_asked(events, check):
    """A long history keeps the verdict of the judge that its test's waits consulted, so asking must change nothing."""
    running = Judge([check])
    for event in events:
        running.observe(event)
        running.worth_awaiting(event.time + 600)
        running.violations()
    return running.finish()


def awaited_after_each(check, *steps):
    """What the check awaits after each step, as the harness would ask it."""
    running = Judge([check])
    answers = []
    for event in history(*steps, CUT):
        running.observe(event)
        answers.append(running.awaited())
    return answers[-len(steps) :]


def history(*steps):
    """Add the header, the first lists, times, versions, kinds of change and the end."""
    header = {"type": "history", "format": 1, "name": "test", "started": 0, "namespace": NAMESPACE}
    lines = [header, *({"type": "synced", "watch": watch} for watch in WATCHES)]
    versions = _Versions()
    clock = 0.0
    for step in copy.deepcopy([*steps, {"type": "end"}]):
        if step == CUT:
            break
        if step["type"] == "wait":
            clock += step["seconds"]
        elif step["type"] == "gates":
            header["gates"] = step["gates"]
        else:
            clock += 0.1
            if step["type"] == "fault-healed":
                step = {"undone": clock} | step
            lines += [line | {"time": clock} for line in versions.expand(step)]
    return [msgspec.json.decode(msgspec.json.encode(line), type=AnyEvent) for line in lines]


class _Versions:
    def __init__(self):
        self._latest = {}
        self._count = 0

    def expand(self, step):
        if step["type"] == "relist":
            return self._relist(step)
        if "object" not in step:
            return [step]
        known = step["object"]["metadata"]["uid"] in self._latest
        return [self._number({"change": "modified" if known else "added"} | step)]

    def _relist(self, step):
        watch = step["watch"]
        missing = {uid: line for uid, line in self._latest.items() if line["type"] == watch}
        lines = [{"type": "gap", "watch": watch, "reason": "410 Gone"}]
        for listed in step["objects"]:
            last = missing.pop(listed["object"]["metadata"]["uid"], None)
            if last:
                listed["object"]["metadata"]["resourceVersion"] = last["object"]["metadata"]["resourceVersion"]
            unchanged = last and last["object"] == listed["object"]
            lines.append((last if unchanged else self._number(listed)) | {"change": "listed"})
        lines += [self._latest.pop(uid) | {"change": "vanished"} for uid in missing]
        return lines + ([{"type": "synced", "watch": watch}] if step["finished"] else [])

    def _number(self, line):
        self._count += 1
        metadata = line["object"]["metadata"]
        metadata["resourceVersion"] = str(self._count)
        self._latest[metadata["uid"]] = line
        if line.get("change") == "deleted":
            del self._latest[metadata["uid"]]
        return line


def wait(seconds):
    return {"type": "wait", "seconds": seconds}


def gates(**settings):
    return {"type": "gates", "gates": settings}


def gap(watch, *objects, finished=True):
    """A lost watch and a new list that holds just these objects. One that is as it was keeps its version."""
    return {"type": "relist", "watch": watch, "objects": objects, "finished": finished}


def deleted(step):
    return step | {"change": "deleted"}


def _seen(watch, name, uid, owner, deleting, metadata=None, **fields):
    metadata = {"name": name, "namespace": NAMESPACE, "uid": uid} | (metadata or {})
    if owner:
        metadata["ownerReferences"] = [dict(zip(("kind", "name", "uid"), owner, strict=True))]
    if deleting:
        metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return {"type": watch, "object": {"metadata": metadata, **fields}}


def _marks(op, stamp, labels, annotations):
    stamps = {OPERATION_ANNOTATION: op, LAST_ALLOCATED_ANNOTATION: stamp or op}
    return {
        "labels": {FLEET_LABEL: "fleet"} | (labels or {}),
        "annotations": {key: value for key, value in stamps.items() if value} | (annotations or {}),
    }


def server(
    state,
    name="a",
    *,
    uid=None,
    by="",
    owner="set",
    deleting=False,
    op=None,
    stamp=None,
    labels=None,
    annotations=None,
    **status,
):
    """`op` is the last allocation's operation. Its `stamp`, the time of allocation, is unique by default."""
    reference = owner and ("GameServerSet", owner, f"uid-{owner}")
    marks = _marks(op, stamp, labels, annotations)
    status = {"state": state} | PLACE | status
    return _seen("gameserver", name, uid or f"uid-{name}", reference, deleting, marks, status=status) | {"writer": by}


def server_set(name="set", *, fleet_uid=None, deleting=False, **status):
    owner = fleet_uid and ("Fleet", "fleet", fleet_uid)
    return _seen("gameserverset", name, f"uid-{name}", owner, deleting, status=status)


def fleet(*, deleting=False, **status):
    return _seen("fleet", "fleet", "uid-fleet", None, deleting, status=status)


def pod(phase, name="a", *, node="node-1", ports=(), init=None, deleting=False):
    """`ports` are numbers for UDP, or whole entries. `init` is an init container."""
    entries = [{"hostPort": port, "protocol": "UDP"} if isinstance(port, int) else port for port in ports]
    spec = {
        "nodeName": node,
        "containers": [{"name": "game", "ports": entries}],
        "initContainers": [init] if init else [],
    }
    owner = ("GameServer", name, f"uid-{name}")
    return _seen("pod", name, f"pod-{name}", owner, deleting, spec=spec, status={"phase": phase})


def invoke(op, action, kind, name="", uid="", request=None, namespace=NAMESPACE):
    target = {"kind": kind, "namespace": namespace, "name": name, "uid": uid}
    return {"type": "invoke", "operation": op, "action": action, "target": target, "request": request or {}}


def complete(op, outcome="ok", **result):
    return {"type": "complete", "operation": op, "outcome": outcome, "result": result}


def allocate(op, *, states=("Ready",), labels=None, annotations=None, namespace=NAMESPACE, **spec):
    request = {
        "selectors": [{"gameServerState": state} for state in states],
        "metadata": {"labels": labels, "annotations": {OPERATION_ANNOTATION: op} | (annotations or {})},
    }
    return invoke(op, "allocate", "GameServerAllocation", request=request | spec, namespace=namespace)


def granted(op, name="a", *, stamp=None, labels=None, annotations=None, **status):
    reply = {"state": "Allocated", "gameServerName": name, "metadata": _marks(op, stamp, labels, annotations)}
    return complete(op, **(reply | PLACE | status))


def delete(kind, name, uid=None):
    return invoke("delete", "delete", kind, name, f"uid-{name}" if uid is None else uid)


def patch_state(state):
    request = {"patch": {"status": {"state": state}}, "subresource": ""}
    return invoke("patch", "patch", "GameServer", "a", "uid-a", request)


def tell_game(**command):
    return invoke("game", "game", "GameServer", "a", "uid-a", command)


def sdk_call(path, name="a"):
    call = {"method": "POST", "path": path, "start": 0, "end": 0, "status": 200}
    return {"type": "sdk", "server": _game(name)} | call


def sdk_log_ends(*, whole=True):
    return {"type": "sdk-log-end", "server": _game("a"), "whole": whole}


def _game(name):
    return {"kind": "GameServer", "namespace": NAMESPACE, "name": name, "uid": f"uid-{name}"}
