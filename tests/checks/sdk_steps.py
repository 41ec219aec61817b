"""Steps of a history for the checks of allocation and of the SDK."""

from history_builder import SETTLED, complete, history, invoke, pod, wait

from agonize.checks.judge import judge

AT_REST = (wait(40), SETTLED)


def ask(op, method, path, body=None):
    command = {"do": "sdk", "method": method, "path": path, "body": body}
    return invoke(op, "game", "GameServer", "a", "uid-a", command)


def answer(op, status=200, reply=None):
    return complete(op, status=status, reply=reply or {}, error=None)


def call(method, path, body=None, *, op="call", status=200, reply=None):
    return ask(op, method, path, body), answer(op, status, reply)


def state_call(name, **options):
    return call("POST", f"/{name}", {}, **options)


def set_label(key, value, kind="label", **options):
    return call("PUT", f"/metadata/{kind}", {"key": key, "value": value}, **options)


def update_rooms(status=200, **body):
    return call("PATCH", "/v1beta1/counters/rooms", body, status=status)


def update_players(verb, value):
    return call("POST", f"/v1beta1/lists/players:{verb}Value", {"value": value})


def edit(patch, op="edit"):
    return invoke(op, "patch", "GameServer", "a", "uid-a", {"patch": patch, "subresource": ""})


def rooms(count, capacity=5):
    return {"counters": {"rooms": {"count": count, "capacity": capacity}}}


def players(values, capacity=3):
    return {"lists": {"players": {"values": list(values), "capacity": capacity}}}


def sidecar_restarted():
    step = pod("Running")
    step["object"]["status"]["initContainerStatuses"] = [{"name": "agones-gameserver-sidecar", "restartCount": 1}]
    return step


def judgement_of(check, *steps, observed=False):
    events = history(*steps)
    events[0].observed = observed
    return judge(events, [check])


def faults_named(check, *steps):
    return [violation.known_fault for violation in judgement_of(check, *steps).violations]
