import contextlib
import os

import pytest

from tests.mcp.support import Caller, command
from tests.turns.conftest import cards, fake, programs  # noqa: F401


@pytest.fixture
def connect(fake, programs, scratch):  # noqa: F811
    """Starts a server with these flags, as if in the session `inside`. None may leave a traceback."""
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters, stdio_client  # too slow to load while collecting

    def start(*flags, inside=None, limits=None, **options):
        program, *words = [*command(limits), "mcp", "--agent", "fake", *flags]
        env = os.environ | ({"HUTCH_SESSION": inside} if inside else {})
        transport = stdio_client(StdioServerParameters(command=program, args=words, env=env), log)
        client = stack.enter_context(portal.wrap_async_context_manager(Client(transport, **options)))
        return Caller(portal, client, programs)

    with (
        open(scratch / "server.log", "w") as log,
        start_blocking_portal() as portal,
        contextlib.ExitStack() as stack,
    ):
        start.close_all = stack.close
        yield start
    assert "Traceback" not in (scratch / "server.log").read_text()
