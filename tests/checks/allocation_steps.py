"""Steps of a history in which it matters what an allocator knew."""

from fault_steps import component_pod
from history_builder import allocate, complete, granted, server

ONE_ALLOCATOR = (component_pod("allocator"), {"type": "synced", "watch": "system-pod"})
SECOND_ALLOCATOR = component_pod("allocator")
SECOND_ALLOCATOR["object"]["metadata"] |= {"name": "second", "uid": "pod-second"}


def ask(op, route="grpc", **spec):
    return allocate(op, **spec) | {"route": route}


def refusal(op):
    return complete(op, "failed", state="UnAllocated")


def in_a_load(request):
    return request | {"due": 0.1}


def handing_out(name, route="grpc"):
    """A new server is allocated, which shows that this route's allocator knows all that came before it."""
    own = {"labels": {"name": name}}
    request = ask(name, route, selectors=[{"matchLabels": {"name": name}}])
    return server("Ready", name, **own), request, server("Allocated", name, op=name, **own), granted(name, name, **own)
