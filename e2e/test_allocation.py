"""Handing out a Fleet's servers, by every route."""

import pytest

pytestmark = pytest.mark.component("allocation")


@pytest.mark.pods(1)
def test_allocation_hands_out_a_server_until_there_is_none(agones, route):
    fleet = agones.fleet(replicas=1).ready()
    marks = {"labels": {"mode": "duel"}, "annotations": {"ticket": "7"}}

    match = agones.allocate(fleet, spec={"metadata": marks}, route=route)

    assert (match.address, match.ports) == (match.server.address, match.server.ports)
    assert (match.server.labels["mode"], match.server.annotations["ticket"]) == ("duel", "7")
    assert match.server.game.echo("welcome") == "welcome"
    assert agones.try_allocate(fleet, route=route).state == "UnAllocated"


@pytest.mark.pods(2)
def test_exhausted_fleet_refuses_until_it_grows(agones):
    fleet = agones.fleet(replicas=1).ready()
    first = agones.allocate(fleet)

    assert agones.try_allocate(fleet).state == "UnAllocated"

    assert agones.allocate(fleet.scale(2).ready()).server != first.server


@pytest.mark.pods(6)
def test_concurrent_clients_never_share_a_server(agones):
    fleet = agones.fleet(replicas=6).ready()

    answers = agones.allocate_at_once(fleet, clients=24)

    winners = [answer.server for answer in answers if answer.allocated]
    assert 0 < len(winners) == len(set(winners))


@pytest.mark.pods(0)
def test_concurrent_clients_never_share_a_server_on_any_route(agones, lobby, route):
    names = list(lobby.open({f"arena-{number:02}": {} for number in range(24)}))

    drawn = agones.allocate_at_once(clients=12, spec={"scheduling": "Distributed"}, route=route)
    rest = agones.allocate_at_once(clients=18, route=route)

    winners = [answer.server.name for answer in drawn + rest if answer.allocated]
    assert 18 < len(winners) == len(set(winners))
    # Any fixed order here is that of the names. Chance takes the first twelve once in 2.7 million runs.
    assert {answer.server.name for answer in drawn if answer.allocated} != set(names[:12])


@pytest.mark.pods(6)
def test_allocation_racing_with_a_scale_down_loses_no_match(agones):
    fleet = agones.fleet(replicas=6).ready()
    matches = {agones.allocate(fleet).server}

    # An answer comes at the start of the allocator's 500 ms pause, and a scale-down acts some 400 ms
    # after it is asked for. So the next batch of requests meets it.
    fleet.scale(2)
    matches |= {answer.server for answer in agones.allocate_at_once(fleet, clients=5) if answer.allocated}

    assert matches <= set(fleet.scale(0).settled().servers())
    assert all(server.game.echo("still here") == "still here" for server in matches)


@pytest.mark.pods(0)
@pytest.mark.needs("allocator", "grpc")
def test_service_lets_in_only_clients_that_it_trusts(agones):
    server = agones.server(development="127.0.0.1").ready()
    again = {"selectors": [{"gameServerState": "Allocated"}]}
    agones.allocate(server, route="grpc")

    let_in = [
        (route, certificate)
        for route in ("grpc", "rest")
        for certificate in ("untrusted", "none")
        if agones.try_allocate(server, spec=again, route=route, certificate=certificate).code
    ]

    assert let_in == []
    assert agones.allocate(server, spec=again, route="rest").server == server


@pytest.mark.pods(0)
@pytest.mark.needs("multi-cluster")
def test_multi_cluster_policies_are_selected_and_tried_by_priority(agones, lobby, route):
    here = {"secretName": "unused", "namespace": agones.namespace}
    empty = here | {"namespace": f"{agones.namespace}-none"}
    # It fails for want of its Secret, before anything is sent.
    broken = here | {"allocationEndpoints": ["agones-allocator"]}
    # The priority, weight, cluster and connection of each. Only the first policy of a cluster is tried.
    policies = {
        "falls-through": [(1, 1, "a", empty), (2, 1, "b", broken), (3, 1, "c", here)],
        "lowest-first": [(10, 1, "d", empty), (2, 1, "d", here)],
        "no-weight": [(1, 0, "e", here), (1, 1, "f", empty)],
        "other-namespace": [(1, 1, "g", empty)],
        "local": [(1, 1, "h", here)],
    }
    for case, rows in policies.items():
        for priority, weight, cluster, connection in rows:
            policy = {"priority": priority, "weight": weight, "connectionInfo": connection | {"clusterName": cluster}}
            agones.allocation_policy(policy, labels={"case": case})
    lobby.open({name: {} for name in ("local", "falls-through", "lowest-first", "any", "disabled", "spare")})

    def through(case, name, enabled=True):
        setting = {"enabled": enabled} | ({"policySelector": {"matchLabels": {"case": case}}} if case else {})
        return {"multiClusterSetting": setting, "selectors": [{"matchLabels": {"name": name}}]}

    # Its policy is the newest, so the allocator then knows them all.
    agones.allocate(spec=through("local", "local"), route=route)

    # The allocator service and the processor select policies only by labels.
    expression = {"key": "case", "operator": "In", "values": ["other-namespace"]}
    setting = {"enabled": True, "policySelector": {"matchExpressions": [expression]}}
    by_expression = {"an expression": (through(None, "spare") | {"multiClusterSetting": setting}, None)}

    lobby.expect(
        {case: (through(case, case), case) for case in ("falls-through", "lowest-first")}
        | (by_expression if route == "kubernetes" and not agones.gates.get("ProcessorAllocator") else {})
        | {case: (through(case, "spare"), None) for case in ("no-weight", "other-namespace")}
        | {"no selector means every policy": (through(None, "any"), "any")}
        | {"policies are ignored unless enabled": (through("other-namespace", "disabled", False), "disabled")}
    )
    unmatched = agones.try_allocate(spec=through("nothing", "spare"), route=route)
    assert "no multi-cluster allocation policy is specified" in unmatched.message


@pytest.mark.pods(1)
@pytest.mark.needs("real-agones", "multi-cluster", "allocator", "grpc")
@pytest.mark.gates(CountsAndLists=True, ProcessorAllocator=False)
def test_request_is_forwarded_whole_to_the_first_endpoint_that_answers(agones):
    holdings = {"counters": {"rooms": {"count": 1, "capacity": 5}}, "lists": {"players": {"capacity": 3}}}
    servers = {route: agones.server(development="127.0.0.2", **holdings).ready() for route in ("kubernetes", "grpc")}
    spare, remote = agones.server(development="127.0.0.2").ready(), agones.remote_cluster()
    (endpoint,) = remote["allocationEndpoints"]
    connections = {
        "distrusted": remote | {"serverCa": None},
        "elsewhere": remote | {"namespace": f"{agones.namespace}-none"},
        "reached": remote | {"allocationEndpoints": ["127.0.0.1:1", endpoint, "127.0.0.1:2"]},
    }
    for case, connection in connections.items():
        agones.allocation_policy({"priority": 1, "weight": 1, "connectionInfo": connection}, labels={"case": case})

    def through(case):
        return {"multiClusterSetting": {"enabled": True, "policySelector": {"matchLabels": {"case": case}}}}

    changes = {
        "metadata": {"labels": {"map": "dust"}},
        "counters": {"rooms": {"action": "Increment", "amount": 2}},
        "lists": {"players": {"addValues": ["ann"]}},
    }
    for route, server in servers.items():
        match = agones.allocate(server, spec=through("reached") | changes, route=route)
        assert (match.server, match.address, match.ports) == (server, server.address, server.ports)
        assert match.source == f"{endpoint}:443"
        status = {"counters": {"rooms": {"count": 3}}, "lists": {"players": {"values": ["ann"]}}}
        server.shows(labels={"map": "dust"}, status=status)

    assert "no available GameServer" in agones.try_allocate(spare, spec=through("elsewhere")).message
    assert "certificate" in agones.try_allocate(spare, spec=through("distrusted")).message
