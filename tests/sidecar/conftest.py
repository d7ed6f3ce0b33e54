import pytest

from tests.sidecar.support import Host


@pytest.fixture
def hosts(cli):
    started = []

    def start(*flags, **options):
        started.append(Host(*flags, **options))
        return started[-1]

    yield start
    for host in started:
        with host.process:
            assert "Traceback" not in host.end()[1]


@pytest.fixture
def host(hosts):
    return hosts()
