"""Steps of a history for the checks of allocation and of the SDK."""

from history_builder import SETTLED, complete, history, invoke, pod, sdk_call, wait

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


def update_rooms(to=None, of=5, *, status=200, op="call", message="no", **body):
    """It is answered with the count `to`, of this capacity."""
    reply = {"name": "rooms", "count": str(to), "capacity": str(of)} if status == 200 else {"message": message}
    return call("PATCH", "/v1beta1/counters/rooms", body, status=status, reply=reply, op=op)


def update_players(verb, value, to="", status=200):
    reply = {"name": "players", "values": list(to), "capacity": "3"} if status == 200 else {"message": "no"}
    return call("POST", f"/v1beta1/lists/players:{verb}Value", {"value": value}, status=status, reply=reply)


def read_rooms(count, capacity=5):
    return call("GET", "/v1beta1/counters/rooms", op="read", reply={"count": str(count), "capacity": str(capacity)})


def read_players(values):
    return call("GET", "/v1beta1/lists/players", op="read", reply={"values": list(values), "capacity": "3"})


def together(*calls, at_once=False):
    """These calls as one command."""
    requests = [{key: asked["request"][key] for key in ("method", "path", "body")} for asked, _ in calls]
    command = {"do": "calls", "calls": requests, "at_once": at_once}
    results = [answered["result"] for _, answered in calls]
    return invoke("calls", "game", "GameServer", "a", "uid-a", command), complete("calls", results=results)


def logged(path, at, body=None, *, status=200, reply=None, start=None):
    """A line of the game's log. The node's clock is the history's."""
    times = {"start": at if start is None else start, "end": at + 0.01}
    return sdk_call(path) | times | {"body": body, "status": status, "reply": reply}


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
