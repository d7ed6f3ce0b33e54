"""A stand-in for the user's terminal, which draws nothing and so is never the bottleneck."""

import contextlib
import os
import signal
import termios
from collections.abc import Iterator, Sequence

from bench.lab import COLS, ROWS, BenchError

# What a client asks on attaching, and would otherwise wait for: the cursor's place and the device's kind.
_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62;22c"}
_READ_BYTES = 1 << 16


class Viewer:
    """It reads only inside `read_until`, so one that is left alone is a stuck terminal."""

    def __init__(self, terminal: int, client_pid: int) -> None:
        self._terminal = terminal
        self.client_pid = client_pid

    def type(self, data: bytes) -> None:
        os.write(self._terminal, data)

    def read_until(self, marker: bytes, *, answering: bool = False) -> None:
        seen = b""
        while marker not in seen:
            try:
                data = os.read(self._terminal, _READ_BYTES)
            except OSError:
                raise BenchError(f"the attached client left, after writing {seen[-200:]!r}") from None
            seen = seen[-len(marker) :] + data
            if answering:
                self.type(b"".join(answer for query, answer in _ANSWERS.items() if query in data))


@contextlib.contextmanager
def attached(command: Sequence[str], greeting: bytes) -> Iterator[Viewer]:
    """Run an attach command in a new terminal, and wait until it has painted `greeting`."""
    with contextlib.ExitStack() as stack:
        ours, theirs = os.openpty()
        stack.callback(os.close, ours)
        try:
            termios.tcsetwinsize(theirs, (ROWS, COLS))
            pid = os.posix_spawnp(
                command[0],
                list(command),
                os.environ,
                # Opened by name after `setsid`, it becomes the client's controlling terminal.
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, 0, os.ttyname(theirs), os.O_RDWR, 0),
                    (os.POSIX_SPAWN_DUP2, 0, 1),
                    (os.POSIX_SPAWN_DUP2, 0, 2),
                ],
                setsid=True,
            )
        finally:
            os.close(theirs)
        stack.callback(os.waitpid, pid, 0)
        stack.callback(os.kill, pid, signal.SIGKILL)  # a stuck client cannot finish a polite exit
        viewer = Viewer(ours, pid)
        viewer.read_until(greeting, answering=True)
        yield viewer
