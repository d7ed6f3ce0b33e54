"""Ends what a dead or frozen keeper left running, found by the mark that it inherited."""

import os
import signal
import time

from hutch.system import host

KILL_WAIT = 5.0  # SIGKILL takes longer only in a hung system call, or is not allowed at all
_LOOK_AGAIN = 0.01  # they are not our children, so nothing tells us when they end


def find(mark: int) -> list[int]:
    return [pid for pid in host.marked(mark) if pid != os.getpid()]


def end(mark: int, grace: float) -> list[int]:
    """Ask, wait up to `grace` seconds, then kill. Returns the pids that could not be ended."""
    for pid in find(mark):
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGCONT):
            host.signal_marked(pid, mark, number)
    deadline = time.monotonic() + grace
    while time.monotonic() < deadline and find(mark):
        time.sleep(_LOOK_AGAIN)
    deadline = time.monotonic() + KILL_WAIT
    # Twice, because one scan can miss a process that forks and exits while it runs.
    while (left := _kill(mark) or _kill(mark)) and time.monotonic() < deadline:
        time.sleep(_LOOK_AGAIN)
    return left


def _kill(mark: int) -> list[int]:
    """Each is killed as it is found: by the end of the search it may have handed over to a child."""
    found = []
    for pid in host.marked(mark):
        if pid != os.getpid():
            host.signal_marked(pid, mark, signal.SIGKILL)
            found.append(pid)
    return found
