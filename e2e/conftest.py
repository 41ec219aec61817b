import pytest

ROUTES = {"kubernetes": [], "grpc": [pytest.mark.needs("allocator", "grpc")], "rest": [pytest.mark.needs("allocator")]}


@pytest.fixture(
    params=[
        pytest.param(route, marks=[*needs, pytest.mark.gates(ProcessorAllocator=on)], id=route + "-processor" * on)
        for on in (False, True)
        for route, needs in ROUTES.items()
    ]
)
def route(request):
    """Every way to ask for a server."""
    return request.param


@pytest.fixture
def lobby(agones, route):
    """Makes development servers, which cost no Pod, and returns once the allocator knows them all.

    Which server is best is promised only where the allocator's cache does not lag.
    """

    def make(*each_servers_options):
        servers = [agones.server(**{"development": "127.0.0.1", **options}) for options in each_servers_options]
        for server in servers:
            server.ready()
        agones.allocate(agones.server(development="127.0.0.2").ready(), route=route)
        return servers

    return make
