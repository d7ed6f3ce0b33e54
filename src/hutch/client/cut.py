"""Lets one thread end the calls that another is making. A keeper drops them, as for any client that left."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

_current = threading.local()


class Abandoned(Exception):
    """Nobody wants the answer any more."""


class Cut:
    """The calls that a thread makes within the block raise Abandoned once any thread has called `cut`.

    Only the innermost block counts, so a new one that nobody cuts shields what must be finished.
    """

    def __init__(self) -> None:
        # So that a descriptor is never shut down after it was closed. A finalizer may cut, in any thread.
        self._lock = threading.RLock()
        self._wakers: list[Callable[[], object]] = []
        self._done = threading.Event()

    def __enter__(self) -> Self:
        self._outer = _innermost()
        _current.cut = self
        return self

    def __exit__(self, *_: object) -> None:
        _current.cut = self._outer

    def cut(self) -> None:
        with self._lock:
            self._done.set()
            for wake in self._wakers:
                with contextlib.suppress(OSError):
                    wake()


def _innermost() -> Cut | None:
    return getattr(_current, "cut", None)


def check() -> None:
    if (cut := _innermost()) and cut._done.is_set():
        raise Abandoned


@contextlib.contextmanager
def waking(wake: Callable[[], object]) -> Iterator[None]:
    """Within the block, this thread's Cut calls `wake`. What was woken should `check`."""
    if (cut := _innermost()) is None:
        yield
        return
    with cut._lock:
        check()
        cut._wakers.append(wake)
    try:
        yield
    except OSError:
        check()
        raise
    finally:
        with cut._lock:
            cut._wakers.remove(wake)


def cuttable(link: socket.socket) -> contextlib.AbstractContextManager[None]:
    return waking(lambda: link.shutdown(socket.SHUT_RDWR))


def pause(seconds: float) -> None:
    if (cut := _innermost()) is None:
        time.sleep(seconds)
    elif cut._done.wait(seconds):
        raise Abandoned
