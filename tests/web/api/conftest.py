import pytest

from tests.web.api.support import Server


@pytest.fixture
def unstarted(cli):
    """A server that ends with the test, which fails if it met an exception."""
    server = Server(cli)
    yield server
    server.kill()
    assert not server.log.exists() or "Traceback" not in server.log.read_text()


@pytest.fixture
def server(unstarted):
    return unstarted.start()
