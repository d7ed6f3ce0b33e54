"""Runs the client's blocking verbs. Long calls have threads of their own, so they starve no short one."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from hutch.client.link import Link
from hutch.client.session import Session
from hutch.model import limits
from hutch.model.errors import HutchError
from hutch.store.folder import Folder
from hutch.wire.connection import Connection

T = TypeVar("T")


class _Abandoned(Exception):
    """Nobody wants the answer any more."""


class _CuttableLink(Link):
    """Another thread can end its calls. The keeper then drops them, as for any client that has gone."""

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._lock = threading.Lock()  # so that a descriptor is never shut down after it was closed
        self._open: socket.socket | None = None
        self._is_cut = False

    @contextlib.contextmanager
    def connected(self, waits: bool = False) -> Iterator[Connection]:
        with super().connected(waits) as connection:
            with self._lock:
                if self._is_cut:
                    raise _Abandoned
                self._open = connection.socket
            try:
                yield connection
            except OSError:
                if self._is_cut:
                    raise _Abandoned from None
                raise
            finally:
                with self._lock:
                    self._open = None

    def cut(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._is_cut = True
            if self._open:
                self._open.shutdown(socket.SHUT_RDWR)


class Threads:
    def __init__(self) -> None:
        self._short = ThreadPoolExecutor(limits.HTTP_CALLS, "short")
        self._long = ThreadPoolExecutor(limits.HTTP_WAITS, "long")
        self._free = threading.Semaphore(limits.HTTP_WAITS)

    async def short(self, work: Callable[[], T]) -> T:
        """For what waits for nothing but the disk or a keeper."""
        return await asyncio.wrap_future(self._short.submit(work))

    async def long(self, work: Callable[[], T]) -> T:
        """For what waits for a program. Past the limit it is refused: in a queue it could wait for ever."""
        if not self._free.acquire(blocking=False):
            raise HutchError(
                "busy", f"{limits.HTTP_WAITS} calls are waiting", "follow /api/watch in place of many waits"
            )
        future = self._long.submit(work)
        future.add_done_callback(lambda _: self._free.release())
        return await asyncio.wrap_future(future)

    async def wait(self, session: Session, work: Callable[[], T]) -> T:
        """A long call on this handle, which ends when the task is cancelled."""
        session._link = link = _CuttableLink(session._link.folder)
        try:
            return await self.long(work)
        finally:
            link.cut()
