"""One HTTP request to a server on this machine, with none of the weight of a client library."""

import asyncio
import re
import socket

from hutch.model.limits import HEALTH_BYTES
from hutch.process.addresses import authority

_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})\b")
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,12})", re.IGNORECASE)


class NotHttp(Exception):
    """Holds the start of what came."""


async def get(address: str, port: int, path: str | None) -> tuple[int, bytes]:
    """The status and the start of the body; with no `path`, it only connects. Raises OSError and NotHttp."""
    loop = asyncio.get_running_loop()
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as link:
        link.setblocking(False)
        await loop.sock_connect(link, (address, port))
        if path is None:
            return 200, b""
        # With version 1.0 no server answers in chunks.
        await loop.sock_sendall(
            link, f"GET {path} HTTP/1.0\r\nHost: {authority(address, port)}\r\n\r\n".encode()
        )
        reply = b""
        while len(reply) < HEALTH_BYTES and (data := await loop.sock_recv(link, HEALTH_BYTES)):
            head, blank, body = (reply := reply + data).partition(b"\r\n\r\n")
            whole = blank and (length := _LENGTH.search(head)) and len(body) >= int(length[1])
            if whole or not b"HTTP/".startswith(reply[:5]):
                break
    if not reply:
        raise ConnectionResetError(0, "it closed the connection")
    if not (status := _STATUS.match(reply)):
        raise NotHttp(reply[:200])
    return int(status[1]), reply.partition(b"\r\n\r\n")[2]
