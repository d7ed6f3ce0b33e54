"""Terminals for `hutch attach` to run in: a PTY and emulator that the test owns, and a private tmux.

with Outer() as outer:
    outer.hutch("attach", name)
    outer.expect("ready")
    outer.type("hello\r")
    outer.detach()
"""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios
import threading
import time

from hutch.terminal.emulator import Emulator
from tests.support import HUTCH, PATIENCE, eventually

DETACH = b"\x1c"
# A session's leader gets the first terminal that it opens as its controlling one.
_ON_TERMINAL = 'exec "$@" <>"$0" >&0 2>&0'


def _bytes(data):
    return data.encode() if isinstance(data, str) else data


class Outer:
    """Answers queries as `profile` says, unless `answers` is off. Reads `rate` bytes a second at most."""

    def __init__(self, size=(80, 24), *, profile=None, answers=True, rate=None):
        self._master, self._slave = os.openpty()
        os.set_blocking(self._master, False)
        self._emulator = Emulator(*size)
        if profile:
            self._emulator.adopt(profile)
        self._answers, self._rate = answers, rate
        self._received, self._unsent = bytearray(), bytearray()
        self._reading = self._open = True
        self._lock = threading.RLock()
        self._processes = []
        self._woken, self._wake = os.pipe()
        self.resize(size)
        self._thread = threading.Thread(target=self._pump, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        for process in self._processes:
            with process:
                process.kill()

    def run(self, *command, env=None, **options):
        """Start a command in the foreground of this terminal. `env` is added to the test's own."""
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", _ON_TERMINAL, os.ttyname(self._slave), *map(str, command)],
            env={**os.environ, "TERM": "xterm-256color", **(env or {})},
            start_new_session=True,
            **options,
        )
        self._processes.append(self.process)
        return self

    def hutch(self, *words, **options):
        return self.run(HUTCH, *words, **options)

    def wait(self):
        """The command's exit status, once all that it wrote is on the screen."""
        status = self.process.wait(PATIENCE)
        while self._open and self._read():
            pass
        assert b"Traceback" not in self.received, self.text(100)
        return status

    def detach(self, key=DETACH):
        self.type(key)
        assert self.wait() == 0, self.text()

    def type(self, data):
        with self._lock:
            self._unsent += _bytes(data)
        os.write(self._wake, b".")

    def show(self, data):
        """What the user's shell printed before."""
        with self._lock:
            self._emulator.feed(_bytes(data))

    def resize(self, size):
        with self._lock:
            self._emulator.resize(*size)
            fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))

    def stop_reading(self):
        with self._lock:
            self._reading = False

    def resume_reading(self):
        self._reading = True
        os.write(self._wake, b".")

    def hang_up(self):
        """Close the window."""
        if self._open:
            self._open = False
            os.write(self._wake, b".")
            self._thread.join()
            for descriptor in (self._master, self._slave, self._woken, self._wake):
                os.close(descriptor)

    @contextlib.contextmanager
    def emulator(self):
        """The emulator, which stands still within the block."""
        with self._lock:
            yield self._emulator

    @property
    def received(self):
        """Every byte that was written to this terminal."""
        with self._lock:
            return bytes(self._received)

    def text(self, history=0):
        with self._lock:
            return self._emulator.text(history)

    def lines(self):
        """Scrollback and screen."""
        return self.text(1_000_000).split("\n")

    def modes(self):
        with self._lock:
            return self._emulator.modes()

    def cursor(self):
        with self._lock:
            return self._emulator.cursor

    def termios(self):
        return termios.tcgetattr(self._slave)

    def expect(self, text):
        """Wait until the screen shows `text`."""
        _expect(self, text)

    def _read(self):
        with self._lock:
            try:
                data = os.read(self._master, 1 << 16) if self._reading else b""
            except BlockingIOError:
                return 0
            self._received += data
            self._emulator.feed(data)
            if (replies := self._emulator.take_replies()) and self._answers:
                self._unsent += replies
            return len(data)

    def _pump(self):
        while self._open:
            sources = [self._woken, self._master] if self._reading else [self._woken]
            readable, writable, _ = select.select(sources, [self._master] if self._unsent else [], [])
            if self._woken in readable:
                os.read(self._woken, 4096)
            if writable:
                with self._lock, contextlib.suppress(BlockingIOError):
                    del self._unsent[: os.write(self._master, self._unsent[: 1 << 16])]
            if self._master in readable and (count := self._read()) and self._rate:
                time.sleep(count / self._rate)


class Tmux:
    """One pane with a plain shell, whose prompt is `outer$`, on a server of its own in `directory`."""

    def __init__(self, directory, size=(80, 24), command=("env", "PS1=outer$ ", "sh")):
        self._socket = os.path.join(directory, "tmux")
        self("new-session", "-d", "-x", size[0], "-y", size[1], *command)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self("kill-server")

    def __call__(self, *words):
        command = ["tmux", "-u", "-S", self._socket, "-f", "/dev/null", *map(str, words)]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout

    def type(self, text):
        self("send-keys", "-H", *(f"{byte:x}" for byte in _bytes(text)))

    def resize(self, size):
        self("resize-window", "-x", size[0], "-y", size[1])

    def text(self, *options):
        return self("capture-pane", "-p", *options).rstrip("\n")

    def values(self, names):
        """Those of tmux's format variables that `names` lists, with spaces between."""
        values = self("display", "-p", "|".join(f"#{{{name}}}" for name in names.split()))
        return dict(zip(names.split(), values.rstrip("\n").split("|"), strict=True))

    def cursor(self):
        return tuple(map(int, self.values("cursor_x cursor_y").values()))

    def expect(self, text):
        _expect(self, text)


def _expect(terminal, text):
    try:
        eventually(lambda: text in terminal.text())
    except AssertionError:
        raise AssertionError(f"{text!r} never came; the screen shows:\n{terminal.text()}") from None
