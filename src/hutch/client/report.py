"""Reports from inside a session about itself, over its callback socket."""

import os
import time

from hutch.client.link import CALL_TIMEOUT
from hutch.model.errors import HutchError
from hutch.store import files
from hutch.system import host
from hutch.wire import gate, sockets
from hutch.wire.connection import Connection
from hutch.wire.methods import OWNER_SOCKET, Method, Nothing, P
from hutch.wire.pulse import Pulse, Silent


def report(method: Method[P, Nothing], params: P) -> None:
    if not (path := os.environ.get("HUTCH_CALLBACK")):
        raise HutchError(
            "wrong_state", "this is not inside a hutch session", "start the script with `hutch run`"
        )
    report_to(path, os.environ.get("HUTCH_SESSION", "SESSION"), method, params)


def report_to(path: str, session: str, method: Method[P, Nothing], params: P) -> None:
    """`path` is the session's callback socket."""
    try:
        files.check_private(os.path.dirname(path))
        with sockets.connect(path, CALL_TIMEOUT) as link:
            pulse = Pulse(host.peer_of(link)[0], f"{os.path.dirname(path)}/{OWNER_SOCKET}")
            with Connection(link, pulse, gate.cure(session)) as connection:
                connection.call(method, params, time.monotonic() + CALL_TIMEOUT)
    except Silent:
        raise HutchError(
            "connection",
            "this session's keeper does not answer",
            f"from outside it, `hutch resume {session}` or `hutch stop {session}`",
        ) from None
    except OSError as error:
        raise HutchError(
            "connection",
            f"cannot reach this session's keeper: {error.strerror or error}",
            "`hutch ls` shows whether the session has ended",
        ) from None
