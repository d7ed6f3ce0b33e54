"""Unix sockets that only their owner can use, at paths of any length."""

import os
import socket

from hutch.model.errors import HutchError
from hutch.system import host

_BACKLOG = 512


def listen(path: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        with host.socket_address(path) as address:
            listener.bind(address)
        os.chmod(path, 0o600)
        listener.listen(_BACKLOG)
    except BaseException:
        listener.close()
        raise
    return listener


def connect(path: str, timeout: float | None) -> socket.socket:
    """The caller has checked the directory. The listener is checked here, before a byte is sent."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        with host.socket_address(path) as address:
            connection.connect(address)
        if not is_ours(connection):
            raise HutchError("forbidden", f"another user listens at {path}", "check who can write there")
    except BaseException:
        connection.close()
        raise
    return connection


def is_ours(connection: socket.socket) -> bool:
    return host.peer_of(connection)[1] == os.geteuid()
