"""Reports from inside a session about itself, over its callback socket."""

import os
import time

from hutch.client.link import CALL_TIMEOUT
from hutch.model.errors import HutchError
from hutch.store import files
from hutch.wire import sockets
from hutch.wire.connection import Connection
from hutch.wire.methods import Method, Nothing, P


def report(method: Method[P, Nothing], params: P) -> None:
    if not (path := os.environ.get("HUTCH_CALLBACK")):
        raise HutchError(
            "wrong_state", "this is not inside a hutch session", "start the script with `hutch run`"
        )
    try:
        files.check_private(os.path.dirname(path))
        with Connection(sockets.connect(path, CALL_TIMEOUT)) as connection:
            connection.call(method, params, time.monotonic() + CALL_TIMEOUT)
    except OSError as error:
        raise HutchError(
            "connection",
            f"cannot reach this session's keeper: {error.strerror or error}",
            "`hutch ls` shows whether the session has ended",
        ) from None
