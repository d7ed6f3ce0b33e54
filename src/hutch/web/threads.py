"""Runs the client's blocking verbs in threads."""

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
    """Each kind of call has threads of its own. Above all, no number of waits can hold up an answer."""

    def __init__(self) -> None:
        pools = (ThreadPoolExecutor(limits.HTTP_CALLS) for _ in range(4))
        self._short, self._slow, self._answers, self._reports = pools
        self._waits = ThreadPoolExecutor(limits.HTTP_WAITS)
        self._free = threading.Semaphore(limits.HTTP_WAITS)

    async def short(self, work: Callable[[], T]) -> T:
        """For what waits for nothing but the disk or a keeper."""
        return await asyncio.wrap_future(self._short.submit(work))

    async def slow(self, work: Callable[[], T]) -> T:
        """For what waits for a program, and gives up by itself."""
        return await asyncio.wrap_future(self._slow.submit(work))

    async def answer(self, work: Callable[[], T]) -> T:
        """For settling a request, which must not queue behind stops that are sitting out their grace."""
        return await asyncio.wrap_future(self._answers.submit(work))

    async def report(self, work: Callable[[], T]) -> T:
        """For what an agent's token can cause."""
        return await asyncio.wrap_future(self._reports.submit(work))

    async def endless(self, work: Callable[[], T]) -> T:
        """For what may wait for ever. Past the limit it is refused, since its turn might never come."""
        if not self._free.acquire(blocking=False):
            raise HutchError(
                "busy", f"{limits.HTTP_WAITS} calls are waiting", "follow /api/watch in place of many waits"
            )
        future = self._waits.submit(work)
        future.add_done_callback(lambda _: self._free.release())
        return await asyncio.wrap_future(future)

    async def wait(self, session: Session, work: Callable[[], T]) -> T:
        """An endless call on this handle, which ends when the task is cancelled."""
        session._link = link = _CuttableLink(session._link.folder)
        try:
            return await self.endless(work)
        finally:
            link.cut()
