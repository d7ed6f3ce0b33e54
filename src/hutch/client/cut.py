"""Lets one thread end the calls that another is making. A keeper drops them, as for any client that left."""

import contextlib
import socket
import threading
import time
from collections.abc import Iterator
from typing import Self

_current = threading.local()


class Abandoned(Exception):
    """Nobody wants the answer any more."""


class Cut:
    """The calls that a thread makes within the block raise Abandoned once any thread has called `cut`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # so that a descriptor is never shut down after it was closed
        self._open: set[socket.socket] = set()
        self._done = threading.Event()

    def __enter__(self) -> Self:
        self._outer = current()
        _current.cut = self
        return self

    def __exit__(self, *_: object) -> None:
        _current.cut = self._outer

    def cut(self) -> None:
        with self._lock:
            self._done.set()
            for link in self._open:
                with contextlib.suppress(OSError):
                    link.shutdown(socket.SHUT_RDWR)


def current() -> Cut | None:
    return getattr(_current, "cut", None)


@contextlib.contextmanager
def cuttable(link: socket.socket) -> Iterator[None]:
    """Within the block, this thread's Cut shuts `link` down."""
    if (cut := current()) is None:
        yield
        return
    with cut._lock:
        if cut._done.is_set():
            raise Abandoned
        cut._open.add(link)
    try:
        yield
    except OSError:
        if cut._done.is_set():
            raise Abandoned from None
        raise
    finally:
        with cut._lock:
            cut._open.discard(link)


def pause(seconds: float) -> None:
    if (cut := current()) is None:
        time.sleep(seconds)
    elif cut._done.wait(seconds):
        raise Abandoned
