"""One GameServer, from creation to its end."""

import pytest

from agonize import Refused

pytestmark = [pytest.mark.component("gameservers"), pytest.mark.pods(1)]

NOWHERE = {"nodeSelector": {"agonize.dev/nowhere": "true"}}


@pytest.mark.parametrize("protocol", ["UDP", "TCP"])
def test_server_becomes_ready_and_answers_on_its_host_port(agones, protocol):
    server = agones.server(protocol=protocol).ready()

    assert server.game.echo("hello", over=protocol) == "hello"


def test_server_is_not_ready_until_its_game_says_so(agones):
    server = agones.server(never_ready=True).listening().stays("Scheduled", seconds=2)
    assert not agones.try_allocate(server).allocated

    server.game.ready()

    assert agones.allocate(server.ready()).server == server


@pytest.mark.pods(0)
def test_dots_in_a_name_become_hyphens_in_the_host_name(agones):
    assert agones.server("eu.duel.1", pod=NOWHERE).pod.manifest["spec"]["hostname"] == "eu-duel-1"


def test_game_sets_labels_and_annotations(agones):
    server = agones.server().ready()

    server.game.set_label("map", "dust")
    server.game.set_annotation("score", "3 : 1")

    server.shows(labels={"agones.dev/sdk-map": "dust"}, annotations={"agones.dev/sdk-score": "3 : 1"})
    with pytest.raises(Refused, match="400"):
        server.game.set_label("not a key", "x")


def test_outside_patch_and_the_games_writes_both_last(agones):
    server = agones.server().ready()

    server.game.set_label("map", "dust")
    server.patch({"metadata": {"labels": {"region": "eu"}}})

    assert server.shows(labels={"agones.dev/sdk-map": "dust"}).labels["region"] == "eu"


def test_game_allocates_itself(agones):
    server = agones.server().ready()

    server.game.allocate()

    server.becomes("Allocated")
    assert agones.try_allocate(server).state == "UnAllocated"


def test_server_is_reused_for_a_second_match(agones):
    server = agones.allocate(agones.server().ready()).server

    server.game.ready()

    assert agones.allocate(server.ready()).server.game.echo("again") == "again"


def test_reserve_expires(agones):
    server = agones.server().ready()

    server.game.reserve(seconds=2)

    server.becomes("Reserved").becomes("Ready")
    assert server.states[-3:] == ["Reserved", "RequestReady", "Ready"]
    assert agones.allocate(server).server == server


def test_reserved_server_is_not_handed_out_but_may_allocate_itself(agones):
    server = agones.server().ready()
    server.game.reserve(seconds=0)

    assert not agones.try_allocate(server.becomes("Reserved")).allocated

    server.game.allocate()
    assert server.becomes("Allocated").status.get("reservedUntil") is None


def test_shutdown_removes_the_server(agones):
    server = agones.server().ready()

    server.game.shutdown()

    assert server.gone().states[-2:] == ["Ready", "Shutdown"]


def test_game_shuts_down_after_its_match(agones):
    match = agones.allocate(agones.server(shutdown_after=1).ready())

    assert match.server.gone().states[-2:] == ["Allocated", "Shutdown"]


@pytest.mark.pods(0)
def test_development_server_lives_without_a_pod(agones):
    server = agones.server(development="127.0.0.9").ready()

    match = agones.allocate(server)
    assert (match.address, match.ports) == ("127.0.0.9", {"game": 7654})

    server.patch({"status": {"state": "RequestReady"}}).ready()
    assert server.patch({"status": {"state": "Shutdown"}}).gone().states[0] == "Creating"


@pytest.mark.pods(0)
def test_deleted_server_waits_for_somebody_elses_finalizer(agones):
    server = agones.server(development="127.0.0.1").ready()
    server.patch({"metadata": {"finalizers": [*server.manifest["metadata"]["finalizers"], "agonize.dev/hold"]}})

    try:
        server.delete().shows(finalizers=["agonize.dev/hold"])
    finally:
        server.patch({"metadata": {"finalizers": None}})

    server.gone()


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
def test_server_whose_pod_is_refused_stays_in_error_unless_a_fleet_replaces_it(agones):
    without_a_volume = {"volumeMounts": [{"name": "missing", "mountPath": "/game"}]}
    alone, fleet = agones.server(container=without_a_volume), agones.fleet(replicas=1, container=without_a_volume)
    [member] = fleet.has(1, "Error")

    # A set leaves it for 30 s, or it would make new ones as fast as they fail.
    member.stays("Error", seconds=15).gone()

    assert fleet.has(1, "Error") != [member]
    assert 'Not found: "missing"' in alone.refusal()
    assert alone.stays("Error", seconds=0).states == ["PortAllocation", "Creating", "Error"]
    fleet.scale(0).settled()


def test_server_cannot_be_evicted_by_default(agones):
    server = agones.server().ready()
    server.pod.shows(status={"phase": "Running"})

    with pytest.raises(Refused, match="disruption budget"):
        server.pod.evict()

    assert server.game.echo("still here") == "still here"


def test_evicted_server_turns_unhealthy(agones):
    evictable = {"eviction": {"safe": "Always"}}
    # No resync finds a Starting server that has lost its Pod, so Agones must act on the deletion itself.
    starting = agones.server(spec=evictable, pod=NOWHERE).becomes("Starting")
    server = agones.server(spec=evictable).ready()

    starting.pod.evict()
    server.pod.evict()

    assert not agones.try_allocate(server.becomes("Unhealthy")).allocated
    starting.becomes("Unhealthy").stays("Unhealthy", seconds=1)


@pytest.mark.pods(0)
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"ports": [{"portPolicy": "Dynamic", "containerPort": 7654, "hostPort": 7777}]}, "HostPort cannot be"),
        ({"ports": [{"portPolicy": "Passthrough", "containerPort": 7654}]}, "ContainerPort cannot be"),
        ({"ports": [{"containerPort": 7654, "container": "nobody"}]}, "Container must be empty or the name"),
        ({"companion": True, "spec": {"container": "nobody"}}, "Could not find a container"),
        ({"container": {"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}}}, "less than or equal to"),
        ({"container": {"resources": {"requests": {"memory": "-1"}}}}, "greater than or equal to 0"),
        ({"pod": {"containers": "one"}}, "containers"),
        ({"development": "not-an-address"}, "valid IP address"),
    ],
    ids=["dynamic", "passthrough", "port-owner", "container", "limit", "negative", "schema", "development"],
)
def test_invalid_server_is_refused(agones, options, complaint):
    with pytest.raises(Refused, match=complaint):
        agones.server(**options)


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
def test_each_rule_of_validation_is_enforced(agones, refuses):
    def marked(**metadata):
        return {"template": {"metadata": metadata}}

    static = {"portPolicy": "Static", "containerPort": 7654}
    refusals = [
        ("ContainerPort must be defined", {"ports": [{"portPolicy": "Dynamic"}]}),
        ("ContainerPort must be defined", {"ports": [{"portPolicy": "Static", "hostPort": 6030}]}),
        ("HostPort cannot be", {"ports": [{"portPolicy": "Passthrough", "hostPort": 6030}]}),
        ("Container is required", {"companion": True, "spec": {"container": None}}),
        (r"limits\[cpu\]", {"container": {"resources": {"limits": {"cpu": "-1"}}}}),
        ("template.metadata.labels", {"spec": marked(labels={"map": "not a value"})}),
        ("template.metadata.annotations", {"spec": marked(annotations={"not a key": "x"})}),
        ("template.metadata.labels", {"development": "127.0.0.1", "spec": marked(labels={"map": "not a value"})}),
        ("PortPolicy must be Static", {"development": "127.0.0.1", "ports": [{"containerPort": 1, "hostPort": 1}]}),
        (r"ports\[0\].hostPort", {"development": "127.0.0.1", "ports": [static]}),
        ("metadata.name: Too long", {"name": "n" * 64, "spec": {"ports": []}}),
    ]
    if agones.gates.get("PlayerTracking") is False and agones.version < "1.62":
        refusals.append(("PlayerTracking", {"spec": {"players": {"initialCapacity": 4}}}))

    refuses(lambda options: agones.server(**options), [(options, complaint) for complaint, options in refusals])

    agones.server("n" * 63, pod=NOWHERE).becomes("Starting")
