"""A keeper's life: start, commit or roll back, serve, and leave."""

import asyncio
import contextlib
import gc
import json  # noqa: F401 - the codec loads it late, when the installation may be gone
import os
import signal
import socket
import traceback
import unicodedata  # noqa: F401 - `re` loads it late, when the installation may be gone
from typing import NoReturn

from hutch.keeper.start import Start
from hutch.model.limits import STOP_GRACE
from hutch.wire.server import Caller, Server


async def _live(starter: socket.socket) -> None:
    server = Server()
    start = Start(server)
    caller = await server.adopt(starter, "starter")
    # A starter that is suspended after the commit, or has forked, may keep its end open for ever.
    await caller.until(lambda: start.committed)
    if not (start.committed and start.session):
        # Standard input keeps the pair open, so the starter hears the end only when this process has gone.
        await start.roll_back()
        return
    session = start.session
    # Shutting the machine down is no reason to forget that the session was wanted: it ends as `lost`.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, session.abandon, STOP_GRACE)
    if start.owner:
        start.owner.on_death(lambda: session.stop(STOP_GRACE))
    _dismiss(caller)
    await session.serve()


def _dismiss(starter: Caller) -> None:
    """A starter that is interrupted just after the commit must not wait for a rollback."""
    starter.transport.close()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)


def main() -> NoReturn:
    """The starter is on standard input."""
    os.chdir("/")  # the keeper must not keep a file system busy
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    gc.freeze()
    gc.enable()
    status = 0
    try:
        asyncio.new_event_loop().run_until_complete(_live(socket.socket(fileno=os.dup(0))))
    except BaseException:
        status = 1
        with contextlib.suppress(OSError):
            traceback.print_exc()
    os._exit(status)
