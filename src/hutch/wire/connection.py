"""The client's end of a connection to a keeper. It blocks, and makes one call at a time."""

import socket
import time
from typing import Any, Self

from hutch.model import codec
from hutch.wire import gate, messages
from hutch.wire.framing import LineReader
from hutch.wire.methods import Method, P, R

_READ_BYTES = 1 << 16
# A program that has restored the default for SIGPIPE must not die because a keeper did.
SEND_FLAGS = getattr(socket, "MSG_NOSIGNAL", 0)


class Connection:
    """Raises TimeoutError past a deadline, and ConnectionError when the keeper goes away."""

    def __init__(self, link: socket.socket) -> None:
        self.socket = link
        self._lines = LineReader()
        self._calls = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def call(self, method: Method[P, R], params: P, deadline: float | None) -> R:
        """`deadline` is a time on the monotonic clock."""
        self._calls += 1
        versions = {gate.KEY: gate.OURS} if self._calls == 1 else {}
        self._limit(deadline)
        request = messages.line(id=self._calls, method=method.name, params=params, **versions)
        self.socket.sendall(request, SEND_FLAGS)
        data, reply = self._read_reply(deadline)
        gated = self._calls == 1 and method.gate.exempt is None
        if gated and (skew := gate.find_skew(reply.get(gate.KEY), we="client", they="keeper")):
            raise skew
        if "error" in reply:
            raise messages.error_from(reply["error"])
        return messages.convert_result(reply.get("result"), method.result, data)

    def _read_reply(self, deadline: float | None) -> tuple[bytes, dict[str, Any]]:
        while True:
            while (data := self._lines.next()) is None:
                self._lines.feed(self._receive(deadline))
            try:
                reply = codec.decode(data)
            except ValueError as error:
                raise messages.undecodable(error, data) from None
            if not isinstance(reply, dict):
                raise messages.undecodable("it is not an object", data)
            if "method" not in reply:  # a newer keeper may notify
                return data, reply

    def _receive(self, deadline: float | None) -> bytes:
        self._limit(deadline)
        if data := self.socket.recv(_READ_BYTES):
            return data
        raise ConnectionResetError("the keeper closed the connection")

    def _limit(self, deadline: float | None) -> None:
        self.socket.settimeout(None if deadline is None else max(deadline - time.monotonic(), 1e-6))

    def take_unread(self) -> bytes:
        """What followed the last reply, for a connection that goes on in frames."""
        return self._lines.take_rest()
