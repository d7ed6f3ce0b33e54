"""The keeper's end: accepts connections, checks each call against the method table, and dispatches it."""

import asyncio
import contextlib
import socket
import traceback
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, cast

import msgspec

from hutch.model.errors import HutchError
from hutch.model.limits import CONNECTIONS
from hutch.system import host
from hutch.wire import gate, messages, sockets
from hutch.wire.framing import LineReader
from hutch.wire.methods import TABLE, Access, Method, P, R
from hutch.wire.peer import Message, Peer

CALLS_IN_FLIGHT = 64  # on one connection; past that it is not read until one is answered

_ASK_VERSION = "compare the builds with `hutch version`"


class Stream(Protocol):
    """Takes a connection over once it has stopped being JSON-RPC."""

    def received(self, data: bytes) -> None: ...
    def fell_behind(self) -> None: ...
    def caught_up(self) -> None: ...
    def closed(self) -> None: ...


class _Refused(Exception):
    def __init__(self, number: int, error: HutchError) -> None:
        self.number, self.error = number, error


class Server:
    def __init__(self) -> None:
        self._handlers: dict[str, Callable[[Any, Caller], Awaitable[Any]]] = {}
        self._listeners: list[asyncio.AbstractServer] = []
        self.callers: set[Caller] = set()
        self.before_reply: Callable[[], None] = lambda: None
        self.on_refusal: Callable[[Access, HutchError], None] = lambda access, error: None
        self.on_waived_skew: Callable[[HutchError], None] = lambda skew: None

    def register(self, method: Method[P, R], handler: Callable[[P, "Caller"], Awaitable[R]]) -> None:
        self._handlers[method.name] = handler

    async def listen(self, path: str, access: Access) -> None:
        loop, listener = asyncio.get_running_loop(), sockets.listen(path)
        self._listeners.append(
            await loop.create_server(lambda: Caller(self, access), sock=listener, backlog=CONNECTIONS)
        )

    async def adopt(self, link: socket.socket, access: Access) -> "Caller":
        loop = asyncio.get_running_loop()
        return (await loop.connect_accepted_socket(lambda: Caller(self, access), link))[1]

    def stop_listening(self) -> None:
        for listener in self._listeners:
            listener.close()

    def resolve(self, message: Message, caller: "Caller") -> Awaitable[Any]:
        """Everything is checked here, before the handler can allocate anything."""
        method = TABLE.get(name := message["method"])
        gated = method is None or method.gate.exempt is None
        if gated and (skew := gate.find_skew(caller.versions, we="keeper", they="client")):
            if not gate.is_waived(caller.versions):
                raise _Refused(messages.FAILED, skew)
            self.on_waived_skew(skew)
        if method is None or name not in self._handlers:
            error = HutchError("protocol", f"this keeper has no method {name[:80]!r}", _ASK_VERSION)
            raise _Refused(messages.METHOD_NOT_FOUND, error)
        if method.access != caller.access:
            error = HutchError(
                "forbidden",
                f"{name} cannot be called on the {caller.access} socket",
                f"call it on the {method.access} socket",
            )
            raise _Refused(messages.FAILED, error)
        try:
            params = msgspec.convert(message.get("params", {}), method.params)
        except (msgspec.ValidationError, UnicodeError) as cause:
            error = HutchError("protocol", f"the parameters of {name} are wrong: {cause}", _ASK_VERSION)
            raise _Refused(messages.INVALID_PARAMS, error) from None
        return self._handlers[name](params, caller)


class Caller(asyncio.Protocol):
    """One connection. Its calls run side by side, and are cancelled when it closes."""

    def __init__(self, server: Server, access: Access) -> None:
        self.access = access
        self.pid = 0
        self.versions: Any = None
        self.calls: set[asyncio.Task[None]] = set()
        self.gone = asyncio.Event()
        self._progress = asyncio.Event()
        self._server = server
        self._lines = LineReader()
        self._peer = Peer(
            self._write, self._on_request, self._on_noise, {"jsonrpc": "2.0", gate.KEY: gate.OURS}
        )
        self._congested = False
        self._stream: Stream | None = None
        self._upgrade: Callable[[], Stream] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        link = transport.get_extra_info("socket")
        if not sockets.is_ours(link):
            self.transport.abort()
        elif sum(caller.access == self.access for caller in self._server.callers) >= CONNECTIONS:
            error = HutchError("connection", f"the keeper has {CONNECTIONS} connections", "close some")
            self._refuse(None, messages.FAILED, error)
            self.transport.close()
        else:
            self.pid = host.peer_of(link)[0]
            self._server.callers.add(self)

    def upgrade(self, make_stream: Callable[[], Stream]) -> None:
        """Hand the connection over, straight after the reply to the present call."""
        self._upgrade = make_stream

    async def until(self, condition: Callable[[], object]) -> None:
        """Return when the condition holds after an answer, or the connection has closed."""
        while not (condition() or self.gone.is_set()):
            self._progress.clear()
            await self._progress.wait()

    def data_received(self, data: bytes) -> None:
        if self._stream:
            self._stream.received(data)
        else:
            self._lines.feed(data)
            self._dispatch()

    def _dispatch(self) -> None:
        while not (self._stream or self.transport.is_closing()):
            if self._congested or len(self.calls) >= CALLS_IN_FLIGHT:
                self.transport.pause_reading()
                return
            try:
                line = self._lines.next()
            except HutchError as error:
                self._refuse(None, messages.PARSE_ERROR, error)
                self.transport.close()
                return
            if line is None:
                self.transport.resume_reading()
                return
            self._peer.receive(line)

    def _on_request(self, message: Message) -> None:
        task = asyncio.create_task(self._answer(message))
        self.calls.add(task)
        task.add_done_callback(self._answered)

    def _on_noise(self, line: bytes, number: int) -> None:
        what = "JSON" if number == messages.PARSE_ERROR else "a JSON-RPC request"
        error = HutchError("protocol", f"not {what}: {messages.quote(line)}", "send one request a line")
        self._refuse(None, number, error)

    def _answered(self, task: "asyncio.Task[None]") -> None:
        self.calls.discard(task)
        self._progress.set()
        self._dispatch()

    async def _answer(self, message: Message) -> None:
        self.versions = self.versions or message.get(gate.KEY)
        if isinstance(number := message.get("id"), list | dict):  # it may be nested too deeply to send back
            error = HutchError(
                "protocol", "the request's id is not a plain value", "use a number or a string"
            )
            self._refuse(None, messages.INVALID_REQUEST, error)
            return
        try:
            result = await self._server.resolve(message, self)
        except _Refused as refusal:
            self._refuse(number, refusal.number, refusal.error)
        except HutchError as error:
            self._refuse(number, messages.FAILED, error)
        except Exception as cause:  # a bug in one call must not end the session
            with contextlib.suppress(OSError):  # nor a full disk swallow the reply
                traceback.print_exc()
            bug = HutchError("internal", f"the keeper failed: {cause!r}", "report it, with its keeper.log")
            self._refuse(number, messages.FAILED, bug)
        else:
            if "id" in message:
                self._reply(id=number, result=result)
            if self._upgrade and not self._stream:
                self._stream = self._upgrade()
                self._stream.received(self._lines.take_rest())

    def _refuse(self, call: Any, number: int, error: HutchError) -> None:
        self._server.on_refusal(self.access, error)
        self._reply(id=call, error=messages.error_member(error, number))

    def _reply(self, **members: object) -> None:
        self._server.before_reply()
        self._peer.send(**members)

    def _write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def pause_writing(self) -> None:
        self._congested = True
        if self._stream:
            self._stream.fell_behind()

    def resume_writing(self) -> None:
        self._congested = False
        if self._stream:
            self._stream.caught_up()
        else:
            self._dispatch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.callers.discard(self)
        self.gone.set()
        self._progress.set()
        for task in self.calls:
            task.cancel()
        if self._stream:
            self._stream.closed()
