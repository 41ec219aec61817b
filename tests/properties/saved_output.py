"""Writes the lines of a history as kubectl would have printed them, and checks them as a user would."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
from agones_model.store import merged

from agonize.report.saved import judge_paths

KINDS = {
    "gameserver": "GameServer",
    "gameserverset": "GameServerSet",
    "fleet": "Fleet",
    "fleetautoscaler": "FleetAutoscaler",
    "pod": "Pod",
    "system-pod": "Pod",
    "event": "Event",
}
NAMES = ["a", "history.jsonl", "history.jsonl.gz", "summary.json", "events.txt", "README", "pods.json", "Z.log", ".x"]
FOLDERS = ["", "", "logs", "cluster-logs", "attempts/0"]


def at(second):
    return (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%SZ")


def notices(lines):
    """By kind. A line's `written` is the time in its managed fields."""
    found = {}
    for line in lines:
        if kind := KINDS.get(line["type"]):
            stored = line["object"] | {"kind": kind}
            if line.get("writer"):
                entry = {"manager": line["writer"], "fieldsV1": {"f:status": {"f:state": {}}}}
                entry |= {"time": line["written"]} if "written" in line else {}
                stored = merged(stored, {"metadata": {"managedFields": [entry]}})
            change = {"listed": "ADDED"}.get(line["change"], line["change"].upper())
            found.setdefault(kind, []).append({"type": change, "object": stored})
        elif line["type"] == "gap":
            found[KINDS[line["watch"]]].append({"type": "ERROR", "object": {"kind": "Status", "message": "too old"}})
    return found


def save(path, printed):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(notice) + "\n" for notice in printed))
    return path


def scattered(by_kind, folder, random):
    """The paths to give, with the kinds shared out among files of any name, joined or mixed, in any folders."""
    names = random.sample(NAMES, random.randint(1, len(by_kind)))
    shares = {}
    for printed in random.sample(list(by_kind.values()), len(by_kind)):
        shares.setdefault(random.choice(names), []).append(list(printed))
    files = []
    for name, streams in shares.items():
        turns = [stream for stream in streams for _ in stream]
        # Among mixed kinds, nothing says whose ERROR it is.
        if random.random() < 0.5 and all(notice["type"] != "ERROR" for stream in streams for notice in stream):
            random.shuffle(turns)
        files.append(save(folder / random.choice(FOLDERS) / name, [stream.pop(0) for stream in turns]))
    paths = random.choice([[folder], files, [random.choice([file, file.parent]) for file in files]])
    return random.sample(paths, len(paths))


def judged_however_saved(lines, folder, random, ways):
    """The one judgement that every way of saving them gives."""
    by_kind = notices(lines)
    plain, _ = judge_paths([save(folder / "plain" / f"{kind}.json", each) for kind, each in by_kind.items()])
    assert not [doubt for doubt in plain.doubts if "crashed" in doubt]
    for way in range(ways):
        other, histories = judge_paths(scattered(by_kind, folder / str(way), random))
        assert (_without_paths(other), histories) == (_without_paths(plain), 1)
    return plain


def _without_paths(judgement):
    return msgspec.structs.replace(judgement, doubts=[doubt.partition(": ")[2] for doubt in judgement.doubts])
