"""Joins this process's terminal to a session, or relays a session's output.

For faces only: it takes over the terminal and the signals, which the library never does.
"""

import contextlib
import os
import select
import signal
import socket
import termios
import time
import tty
from collections.abc import Iterator

import msgspec

from hutch.client.link import CALL_TIMEOUT, Deadline
from hutch.client.session import Session
from hutch.model import codec, limits
from hutch.model.errors import HutchError
from hutch.store.files import write_all
from hutch.terminal.keyboard import DetachScanner
from hutch.terminal.modes import BLIND_RESET
from hutch.terminal.profile import PROBE, ProbeReader
from hutch.wire import methods
from hutch.wire.connection import SEND_FLAGS, Connection
from hutch.wire.framing import Frame, FrameReader, frame

_STDIN, _STDOUT = 0, 1
_READ_BYTES = 1 << 16
_PROBE_WAIT = 0.5  # a terminal that is slower still works; it is only not imitated
_ESCAPE_WAIT = 0.01  # for the rest of what may be the detach key
_DETACH_WAIT = 2.0  # of silence from the keeper; then the terminal is reset blindly
_LEAVE_ON = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


def has_terminal() -> bool:
    return os.isatty(_STDIN) and os.isatty(_STDOUT)


def terminal_size() -> tuple[int, int] | None:
    for descriptor in (_STDOUT, _STDIN):
        with contextlib.suppress(OSError):
            cols, rows = os.get_terminal_size(descriptor)
            if cols and rows:
                return limits.clamp_size((cols, rows))
    return None


class Terminal:
    """This process's terminal in raw mode, with its signals turned into bytes on `signals`."""

    def __init__(self, signals: socket.socket) -> None:
        self.signals = signals
        self.probe = ProbeReader()
        write_all(_STDOUT, PROBE)
        deadline = time.monotonic() + _PROBE_WAIT
        while not self.probe.done and select.select([_STDIN], [], [], max(deadline - time.monotonic(), 0))[0]:
            if not (data := _read_input()):
                break
            self.probe.feed(data)
            if time.monotonic() > deadline:
                break
        self.profile = self.probe.profile()


@contextlib.contextmanager
def raw_terminal() -> Iterator[Terminal]:
    with contextlib.ExitStack() as stack:
        signals, wake = (stack.enter_context(end) for end in socket.socketpair())
        wake.setblocking(False)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(wake.fileno()))
        for number in (*_LEAVE_ON, signal.SIGWINCH):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        stack.callback(_restore, termios.tcgetattr(_STDIN))
        tty.setraw(_STDIN, termios.TCSANOW)  # not TCSAFLUSH: what was typed ahead is the program's
        yield Terminal(signals)


def _restore(attributes: list[object]) -> None:
    with contextlib.suppress(termios.error):  # the terminal may be gone
        termios.tcsetattr(_STDIN, termios.TCSANOW, attributes)  # type: ignore[arg-type]


def _read_input() -> bytes:
    try:
        return os.read(_STDIN, _READ_BYTES)
    except OSError:
        return b""


@contextlib.contextmanager
def _attached(session: Session, params: methods.Attach) -> Iterator[Connection]:
    with session._link.connected() as connection:
        connection.call(methods.ATTACH, params, time.monotonic() + CALL_TIMEOUT)
        yield connection


class Attachment:
    """Copies both ways until the user detaches, the program ends, or something breaks."""

    def __init__(self, connection: Connection, terminal: Terminal, read_only: bool) -> None:
        self._connection = connection
        self._terminal = terminal
        self._read_only = read_only
        self._frames = FrameReader()
        self._scanner = DetachScanner()
        self._unsent = bytearray()
        self._leaving = False
        self._signal: int | None = None
        self._ending: methods.Ending | None = None

    def run(self) -> methods.Ending:
        """An ending of `signalled` carries the signal that this process got."""
        link = self._connection.socket
        link.setblocking(False)
        try:
            self._receive(self._connection.take_unread())
            self._type(self._terminal.probe.typed)
            while self._ending is None:
                self._step(link)
        except BaseException as error:
            with contextlib.suppress(OSError):
                write_all(_STDOUT, BLIND_RESET)
            if not (self._leaving and isinstance(error, OSError)):
                raise
        if self._signal:
            return methods.Ending("signalled", signal=self._signal)
        return self._ending or methods.Ending("detached")

    def _step(self, link: socket.socket) -> None:
        sources: list[socket.socket | int] = [link, self._terminal.signals]
        if not self._leaving and len(self._unsent) < limits.INPUT_BYTES:
            sources.append(_STDIN)
        wait = _DETACH_WAIT if self._leaving else _ESCAPE_WAIT if self._scanner.pending else None
        readable, writable, _ = select.select(sources, [link] if self._unsent else [], [], wait)
        if not (readable or writable):
            if self._leaving:
                raise TimeoutError
            self._send_input(self._scanner.flush())
        if writable:
            self._send(b"")
        if _STDIN in readable:
            if data := _read_input():
                self._type(self._terminal.probe.strip(data))
            else:
                self._leave(signal.SIGHUP)
        if self._terminal.signals in readable:
            for number in self._terminal.signals.recv(64):
                if number == signal.SIGWINCH and (size := terminal_size()):
                    self._send(frame(Frame.RESIZE, codec.encode(size)))
                elif number in _LEAVE_ON:
                    self._leave(number)
        if link in readable:
            if not (data := link.recv(4 * _READ_BYTES)):
                raise ConnectionResetError("the keeper closed the connection")
            self._receive(data)

    def _type(self, data: bytes) -> None:
        forward, detach = self._scanner.feed(data)
        self._send_input(forward)
        if detach:
            self._leave(None)

    def _send_input(self, data: bytes) -> None:
        if data and not self._read_only:
            self._send(frame(Frame.INPUT, data))

    def _leave(self, number: int | None) -> None:
        if not self._leaving:
            self._leaving, self._signal = True, number
            self._send(frame(Frame.DETACH))

    def _send(self, data: bytes) -> None:
        self._unsent += data
        try:
            del self._unsent[: self._connection.socket.send(self._unsent, SEND_FLAGS)]
        except BlockingIOError:
            pass
        except ConnectionError:  # its last words may still be waiting to be read
            self._unsent.clear()

    def _receive(self, data: bytes) -> None:
        output, self._ending = _unpack(self._frames, data)
        try:
            write_all(_STDOUT, output)
        except OSError:
            self._leave(signal.SIGHUP)


def _unpack(frames: FrameReader, data: bytes) -> tuple[bytes, methods.Ending | None]:
    output, ending = [], None
    for kind, payload in frames.feed(data):
        if kind == Frame.OUTPUT:
            output.append(payload)
        elif kind == Frame.END:
            ending = msgspec.convert(codec.decode(payload), methods.Ending)
    return b"".join(output), ending


@contextlib.contextmanager
def attaching(
    session: Session, terminal: Terminal, read_only: bool = False, keep_size: bool = False
) -> Iterator[Attachment]:
    if os.environ.get("HUTCH_SESSION") == session.id:
        raise HutchError("wrong_state", f"this terminal is inside {session.name}", "attach from another one")
    params = methods.Attach(
        size=terminal_size() or limits.DEFAULT_SIZE,
        profile=msgspec.to_builtins(terminal.profile),
        read_only=read_only,
        keep_size=keep_size,
        ssh_auth_sock=os.environ.get("SSH_AUTH_SOCK"),
    )
    with _attached(session, params) as connection:
        yield Attachment(connection, terminal, read_only)


class Relay:
    """Copies all of a program's output to standard output, at the pace of whoever reads that."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name

    def run(self, timeout: float | None) -> methods.Ending:
        deadline, frames, held = Deadline(timeout), FrameReader(), b""
        data, to_terminal = self._connection.take_unread(), os.isatty(_STDOUT)
        while True:
            output, ending = _unpack(frames, data)
            if not to_terminal:  # the program's terminal turned each LF into CRLF
                output = (held + output).replace(b"\r\n", b"\n")
                held = b"\r" if output.endswith(b"\r") and not ending else b""
                output = output.removesuffix(held)
            try:
                write_all(_STDOUT, output)
            except BrokenPipeError:
                return methods.Ending("signalled", signal=signal.SIGPIPE)
            if ending:
                return ending
            data = self._receive(deadline)

    def _receive(self, deadline: Deadline) -> bytes:
        link, left = self._connection.socket, deadline.left()
        if left == 0 or not select.select([link], [], [], left)[0]:
            raise HutchError("timeout", f"timed out waiting for {self._name}", "it goes on untouched")
        if data := link.recv(4 * _READ_BYTES):
            return data
        raise ConnectionResetError("the keeper closed the connection")


@contextlib.contextmanager
def relaying(session: Session) -> Iterator[Relay]:
    with _attached(session, methods.Attach(read_only=True)) as connection:
        yield Relay(connection, session.name)
