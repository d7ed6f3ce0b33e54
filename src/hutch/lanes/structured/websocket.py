"""Carries the rpc lane over a WebSocket that the agent announces on this machine's loopback."""

import asyncio
import os
import re
import socket

from websockets.client import ClientProtocol
from websockets.exceptions import InvalidURI
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.uri import WebSocketURI, parse_uri

from hutch.agents import messages
from hutch.agents.protocols import Rpc
from hutch.lanes.structured.server import HANDSHAKE_WAIT, Refused, ServerLane
from hutch.model.limits import KIB, LINE_BYTES
from hutch.model.records import TurnError
from hutch.process.pipes import Pipes
from hutch.store import files
from hutch.wire.peer import Message, Peer

ANNOUNCEMENT_BYTES = 64 * KIB  # of each stream, in which the address is looked for
# Numbers alone, so that no name is ever looked up.
_LOOPBACK = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "::1": "::1"}


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class WebSocket(asyncio.Protocol):
    """Starts the agent. Any user of this machine can reach a port, so the agent gets a token to ask for."""

    def __init__(self, lane: ServerLane, rules: Rpc, envelope: Message | None) -> None:
        self._lane, self._pattern = lane, rules.announces
        self._announced: asyncio.Future[str] = lane.loop.create_future()
        self._opened = asyncio.Event()
        self._printed = [b"", b""]
        self._pieces: list[bytes] = []
        self._protocol: ClientProtocol | None = None
        self._token = os.urandom(32).hex()
        files.replace(token_file := f"{lane.launch.folder}/token", self._token.encode())
        lane.pipes = Pipes(lambda data: self._listen(0, data), lambda data: self._listen(1, data))
        lane.peer = Peer(self._send, lane.message, lane.noise, envelope)
        values = {"port": str(_free_port()), "token_file": token_file}
        lane.spawn(messages.fill([*lane.launch.argv, *rules.websocket_args], values), lane.pipes)

    def _listen(self, stream: int, data: bytes) -> None:
        if not self._announced.done():
            printed = self._printed[stream] = (self._printed[stream] + data)[-ANNOUNCEMENT_BYTES:]
            lines = re.sub(r"\x1b\[[0-9;]*m", "", printed.rpartition(b"\n")[0].decode(errors="replace"))
            if match := re.search(self._pattern, lines, re.MULTILINE):
                self._announced.set_result(match[match.lastindex or 0])

    async def connect(self) -> None:
        try:
            async with asyncio.timeout(HANDSHAKE_WAIT):
                uri = _checked(await self._announced)
                self._protocol = protocol = ClientProtocol(uri, max_size=LINE_BYTES)
                link = socket.socket(socket.AF_INET6 if ":" in uri.host else socket.AF_INET)
                link.settimeout(1)  # on loopback it is accepted or refused at once
                link.connect((_LOOPBACK[uri.host], uri.port))
                self._transport, _ = await self._lane.loop.create_connection(lambda: self, sock=link)
                request = protocol.connect()
                request.headers["Authorization"] = f"Bearer {self._token}"
                protocol.send_request(request)
                self._flush()
                await self._opened.wait()
        except TimeoutError:
            raise Refused("connect", f"the agent opened no WebSocket within {HANDSHAKE_WAIT:g} s") from None
        except OSError as error:
            raise Refused("connect", f"cannot reach the agent's WebSocket: {error}") from None
        if protocol.state is not State.OPEN:
            raise Refused("connect", f"the agent refused its WebSocket: {protocol.handshake_exc}")

    def _send(self, line: bytes) -> None:
        if not (self._protocol and self._protocol.state is State.OPEN):
            return
        if self._transport.get_write_buffer_size() > LINE_BYTES:
            self._lane.abort(
                TurnError("protocol", "the agent keeps asking, and has stopped reading"), "write"
            )
        else:
            self._protocol.send_text(line.removesuffix(b"\n"))
            self._flush()

    def _flush(self) -> None:
        assert self._protocol
        if (data := b"".join(self._protocol.data_to_send())) and not self._transport.is_closing():
            self._transport.write(data)

    def data_received(self, data: bytes) -> None:
        assert self._protocol
        self._protocol.receive_data(data)
        self._flush()  # pings are answered
        for event in self._protocol.events_received():
            if isinstance(event, Frame) and event.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                self._pieces.append(bytes(event.data))
                if event.fin:
                    line, self._pieces = b"".join(self._pieces), []
                    self._lane.heard()
                    self._lane.peer.receive(line)
        if self._protocol.state is not State.CONNECTING or self._protocol.handshake_exc:
            self._opened.set()
        if problem := self._protocol.parser_exc:
            self._lane.abort(TurnError("protocol", f"the agent's WebSocket broke: {problem}"), "overflow")

    def connection_lost(self, exc: Exception | None) -> None:
        self._opened.set()
        self._lane.link_ended("its WebSocket")


def _checked(address: str) -> WebSocketURI:
    try:
        uri = parse_uri(address)
    except (InvalidURI, ValueError):
        uri = None
    if uri is None or uri.secure or uri.host not in _LOOPBACK:
        raise Refused("connect", f"the agent announced {address[:200]!r}, which is not ws:// on loopback")
    return uri
