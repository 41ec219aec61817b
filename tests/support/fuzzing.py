"""An Agones to draw programs for, and outcomes made by hand."""

from pathlib import Path

from agonize.checks.base import Violation
from agonize.checks.evidence import Evidence
from agonize.faults.base import FAULT_KINDS
from agonize.fuzz.draw.draft import Subject
from agonize.fuzz.draw.schema import Schema
from agonize.fuzz.trial import Outcome
from agonize.program.file import Program
from agonize.program.player import rehearsed
from agonize.settings import COMPONENTS


def fields(**properties):
    return {"type": "object", "properties": properties}


def one_of(*values):
    return {"type": "string", "enum": list(values)}


def integer(**bounds):
    return {"type": "integer", **bounds}


def map_of(values):
    return {"type": "object", "additionalProperties": values}


def policy(*kinds, **more):
    return fields(type=one_of("Buffer", "Counter", "List", "Webhook", "Wasm", *kinds), **more)


SCHEDULE = fields(policy=policy())
SERVER = fields(
    health=fields(disabled={"type": "boolean"}, periodSeconds=integer(minimum=0, maximum=99)),
    counters=map_of(fields(count=integer(minimum=0), capacity=integer(minimum=0))),
    lists=map_of(fields(capacity=integer(minimum=0, maximum=77))),
    ports={"type": "array", "items": fields(portPolicy=one_of("Dynamic", "Static"), protocol=one_of("UDP", "TCP"))},
    weather=one_of("rain", "snow"),  # as a later release might add
)
FLEET = fields(replicas=integer(minimum=0), scheduling=one_of("Packed", "Distributed"))
AUTOSCALER = fields(
    policy=policy("Schedule", "Chain", schedule=SCHEDULE, chain={"items": policy("Schedule", schedule=SCHEDULE)})
)


def subject(**changes):
    gates = dict.fromkeys(("CountsAndLists", "ScheduledAutoscaler", "WasmAutoscaler", "PlayerTracking"), True)
    facts = {
        "server": Schema(SERVER),
        "fleet": Schema(FLEET),
        "autoscaler": Schema(AUTOSCALER),
        "gates": gates,
        "routes": ["kubernetes", "rest", "grpc"],
        "port_ranges": {"few": 10},
        "areas": COMPONENTS,
        "faults": list(FAULT_KINDS),
        "can_simulate": True,
        "has_metrics": True,
    }
    return Subject(**facts | changes)


def program(*steps, **more):
    return Program(steps=list(steps), **more)


def violation(message="GameServer demo/server-1 is wrong.", check="a-check", known_fault=None, at=()):
    return Violation(check, "It is right.", "demo/server-1", message, [Evidence(each, "") for each in at], known_fault)


def outcome(ran, *signatures, at=(), folder=Path("nowhere")):
    """Each step takes a second."""
    played = rehearsed(ran.steps).played
    for each in played:
        each.began, each.ended = each.step, each.step + 0.9
    return Outcome(ran, folder, "demo", played, {each: violation(at=at) for each in signatures})
