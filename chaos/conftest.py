import pytest

from agonize import Arrivals

UNTIL_THE_TEST_ENDS = 3600


@pytest.fixture
def other_players(agones, stress, chaos):
    """Matches start and end on a Fleet of their own, on the last node, from before the test's first step."""
    last_node = {"nodeSelector": {"kubernetes.io/hostname": chaos.nodes[-1]}} if chaos.nodes else {}
    fleet = agones.fleet("others", replicas=3, pod=last_node).ready()
    stress.load(fleet, Arrivals.constant(1, UNTIL_THE_TEST_ENDS), name=None, match_length=1)
    fleet.has(1, "Allocated")


@pytest.fixture
def busy_match(agones, stress):
    """Starts a match that players keep joining, so that the allocator writes to the server while its sidecar does."""
    joined = {"labels": {"joined": "true"}}
    joining = {"selectors": [{"gameServerState": "Allocated"}], "metadata": joined}

    def start(source):
        server = agones.allocate(source.ready()).server
        stress.load(None, Arrivals.constant(2, UNTIL_THE_TEST_ENDS), name=None, spec=joining)
        return server.shows(**joined)

    return start
