"""A loopback port here that leads to a loopback port on a session's machine.

Each connection gets a tunnel of its own. So a dropped link costs only the connections that were open.
"""

import contextlib
import errno
import functools
import selectors
import socket
import threading
from collections.abc import Callable, Iterator

from hutch.client.remote import hosts
from hutch.model import limits
from hutch.model.errors import HutchError
from hutch.model.records import ENDED, Record

LOOPBACK = "127.0.0.1"
_CHUNK = 64 * limits.KIB
_ACCEPT_PAUSE = 0.2  # out of descriptors, the listener stays readable and would spin

Report = Callable[[HutchError], None]


def check_ports(port: int, local: int | None) -> None:
    for number, lowest in ((port, 1), (port if local is None else local, 0)):
        if type(number) is not int or not lowest <= number <= 65535:
            hint = "give a number from 1 to 65535; a local port of 0 picks a free one"
            raise HutchError("usage", f"{number!r} is not a port", hint)


def is_needless(record: Record, port: int, local: int | None) -> bool:
    """A port of this machine would lead to itself."""
    return record.host is None and local in (None, port)


@contextlib.contextmanager
def forwarding(record: Record, port: int, local: int | None, report: Report) -> Iterator[int]:
    """Gives the local port. `report` hears of each connection that cannot be passed on."""
    check_ports(port, local)
    if record.state in ENDED:
        hint = "start it again; whatever listens on that port now is not this session"
        raise HutchError("wrong_state", f"{record.address} has ended ({record.state})", hint)
    if is_needless(record, port, local):
        yield port
        return
    dial = functools.partial(hosts.find(record.host).tunnel if record.host else _connect, port)
    with _listen(port if local is None else local) as listener:
        if not record.host and listener.getsockname()[1] == port:  # the free port picked is that very one
            listener.close()
            yield port
            return
        with contextlib.closing(_Relay(listener, dial, report)):
            yield listener.getsockname()[1]


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port), backlog=socket.SOMAXCONN)
    except OSError as error:
        cause = {errno.EADDRINUSE: "it is in use", errno.EACCES: "it is reserved for root"}
        raise HutchError(
            "port_in_use",
            f"cannot listen on {LOOPBACK}:{port}: {cause.get(error.errno or 0, error.strerror)}",
            "choose another local port with LOCAL:PORT, or let 0:PORT pick a free one",
        ) from None


def _connect(port: int) -> socket.socket:
    with contextlib.suppress(OSError):
        return socket.create_connection((LOOPBACK, port))
    try:
        return socket.create_connection(("::1", port))
    except OSError:
        raise HutchError("connection", f"nothing answers on port {port}", "start the server") from None


def _hang_up(*ends: socket.socket) -> None:
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def _pump(source: socket.socket, sink: socket.socket) -> None:
    """An end of input is passed on by itself, as the other direction may have more to say."""
    with contextlib.suppress(OSError):
        while data := source.recv(_CHUNK):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


class _Relay:
    def __init__(self, listener: socket.socket, dial: Callable[[], socket.socket], report: Report) -> None:
        self._listener, self._dial, self._report = listener, dial, report
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._open: set[socket.socket] = set()
        self._room = threading.Semaphore(limits.FORWARDED)
        self._bell, self._ringer = socket.socketpair()  # closing a listener does not wake its `accept`
        listener.setblocking(False)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            _hang_up(self._ringer, *self._open)
        self._room.release()
        self._acceptor.join()
        self._ringer.close()
        self._bell.close()

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            for end in (self._listener, self._bell):
                selector.register(end, selectors.EVENT_READ)
            while self._room.acquire() and selector.select() and not self._closed.is_set():
                try:
                    client, _ = self._listener.accept()
                except OSError:
                    self._room.release()
                    self._closed.wait(_ACCEPT_PAUSE)
                else:
                    threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    @contextlib.contextmanager
    def _holding(self, end: socket.socket) -> Iterator[socket.socket]:
        with end:
            end.setblocking(True)
            with contextlib.suppress(OSError):  # a tunnel is no TCP socket
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._open.add(end)
                if self._closed.is_set():
                    _hang_up(end)
            try:
                yield end
            finally:
                with self._lock:
                    self._open.remove(end)

    def _serve(self, client: socket.socket) -> None:
        try:
            with self._holding(client):
                if server := self._reach():
                    with self._holding(server):
                        upward = threading.Thread(target=_pump, args=(client, server), daemon=True)
                        upward.start()
                        _pump(server, client)
                        upward.join()
        finally:
            self._room.release()

    def _reach(self) -> socket.socket | None:
        try:
            return self._dial()
        except HutchError as error:
            failure = error
        except OSError as error:
            failure = HutchError("connection", f"cannot pass a connection on: {error}", "try again")
        if not self._closed.is_set():
            self._report(failure)
        return None
