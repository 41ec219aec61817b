"""Every port policy and protocol."""

import pytest

pytestmark = [pytest.mark.component("ports"), pytest.mark.pods(1)]

TRANSPORTS = {"UDP": ["UDP"], "TCP": ["TCP"], "TCPUDP": ["TCP", "UDP"]}


def port(**fields):
    return {"name": "game", "containerPort": 7654, **fields}


def assert_answers(server, protocol):
    assert [server.game.echo(over, over=over) for over in TRANSPORTS[protocol]] == TRANSPORTS[protocol]


def test_dynamic_port_for_both_protocols_is_one_number(agones):
    server = agones.server(protocol="TCPUDP", ready_after=1).ready()

    assert server.ports["game-tcp"] == server.ports["game-udp"]
    assert_answers(server, "TCPUDP")


@pytest.mark.parametrize(("protocol", "number"), [("UDP", 6001), ("TCPUDP", 6003)])
def test_static_port_is_the_one_asked_for(agones, protocol, number):
    server = agones.server(ports=[port(portPolicy="Static", hostPort=number, protocol=protocol)]).ready()

    assert set(server.ports.values()) == {number}
    assert_answers(server, protocol)


@pytest.mark.parametrize("protocol", ["UDP", "TCP"])
def test_passthrough_port_is_the_same_inside_and_out(agones, protocol):
    server = agones.server(ports=[{"name": "game", "portPolicy": "Passthrough", "protocol": protocol}]).ready()

    assert server.manifest["spec"]["ports"][0]["containerPort"] == server.ports["game"]
    assert_answers(server, protocol)


@pytest.mark.gates(PortPolicyNone=True)
def test_server_with_policy_none_answers_at_its_pods_address(agones):
    server = agones.server(ports=[port(portPolicy="None")]).ready()

    assert server.ports == {"game": 7654}
    assert_answers(server, "UDP")


def test_server_needs_no_port(agones):
    assert agones.allocate(agones.server(ports=[]).ready()).ports == {}


@pytest.mark.gates(PortRanges=True)
def test_each_port_comes_from_its_named_range(agones):
    if not (named := sorted(agones.port_ranges.keys() - {"default"})):
        pytest.skip("this Agones has no named port range")
    other = "agonize-named" if "agonize-named" in named else named[0]
    ports = [port(name=name, range=name, protocol=p) for name, p in (("default", "UDP"), (other, "TCP"))]

    server = agones.server(ports=ports).ready()

    for name, number in server.ports.items():
        first, last = agones.port_ranges[name]
        assert first <= number <= last
        assert server.game.echo(name, port=name) == name


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
@pytest.mark.gates(PortRanges=True)
def test_free_ports_are_used_first_and_a_deleted_server_gives_its_own_back(agones, port_pool):
    pool = port_pool("agonize-reused")

    _, kept = pool.draw(len(pool.numbers) - 4, portPolicy="Passthrough", protocol="TCPUDP")
    passing, rest = pool.draw(4, containerPort=7654)
    assert rest == pool.numbers - kept

    passing.delete().gone()
    agones.server(development="127.0.0.1").ready()  # by when the controller has seen that too

    assert pool.draw(4, containerPort=7654)[1] == rest


def test_ports_reach_different_containers(agones):
    voice = {"name": "voice", "containerPort": 7655, "container": "companion"}
    server = agones.server(companion=True, ports=[port(), voice]).ready()
    server.pod.shows(status={"phase": "Running"})

    assert server.ports["game"] != server.ports["voice"]
    assert [server.game.echo("hello", port=name) for name in server.ports] == ["hello", "hello"]


def second_server_on_a_taken_port(agones):
    ports = [port(portPolicy="Static", hostPort=6010)]
    first = agones.server(ports=ports).ready()
    return first, agones.server(ports=ports, pod={"nodeSelector": {"kubernetes.io/hostname": first.node}})


@pytest.mark.gates(SidecarContainers=True)
def test_server_waits_for_a_port_that_is_taken(agones):
    first, second = second_server_on_a_taken_port(agones)
    second.becomes("Starting").stays("Starting", seconds=2)

    first.delete()

    assert second.ready().ports == {"game": 6010}


@pytest.mark.gates(SidecarContainers=False)
def test_server_gives_up_on_a_port_that_is_taken(agones):
    first, second = second_server_on_a_taken_port(agones)

    second.becomes("Unhealthy")

    assert first.game.echo("mine") == "mine"
