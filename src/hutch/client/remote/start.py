"""Starts a session on another machine. One bridge carries the start, so a dropped link undoes it."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any

from hutch.client import cut
from hutch.client.link import Deadline
from hutch.client.remote import calling, failures, hosts
from hutch.client.remote.failures import Dropped, Unreachable
from hutch.client.remote.pipes import Pipe
from hutch.client.remote.session import RemoteSession
from hutch.model import limits
from hutch.model.errors import HutchError
from hutch.wire import methods

_LOOK_EVERY = 0.2

# The bridges of owned sessions, which end with them. A handle may be dropped long before the process ends.
_held: set[Pipe] = set()
# The bridges that hold an uploaded project, by the id of the start that is to take each.
loaded: dict[int, Pipe] = {}


class Start:
    """As `start.Start`."""

    def __init__(self, pipe: Pipe, spec: methods.Start) -> None:
        self._pipe, self._owned = pipe, spec.owned
        try:
            prepared: methods.Prepared = pipe.call("prepare", methods.Prepared, spec=spec)
        except Dropped as error:
            error.hint = "nothing was started; try again"
            raise
        self.session = RemoteSession(pipe.host, prepared.id, prepared.name)
        self.warnings = [f"{pipe.host.name}: {warning}" for warning in prepared.warnings]

    def finish(self) -> RemoteSession:
        try:
            self._pipe.call("finish", Any)
        except Dropped as error:
            if self._owned or not self._was_committed():
                error.hint = "nothing was started; try again"
                raise
        if self._owned:
            self._pipe.begin("hold")
            _held.add(self._pipe)
            self.session._owner = os.getpid()
            self.session._held.callback(self._pipe.close)
            self.session._held.callback(_held.discard, self._pipe)
        return self.session

    def _was_committed(self) -> bool:
        """The link may have dropped on either side of the commit. Only the far end knows."""
        self._pipe.close()
        outage = calling.Outage(Deadline(None), limits.CONNECT_SECONDS)
        end = time.monotonic() + limits.CONNECT_SECONDS
        with contextlib.suppress(Unreachable):
            while time.monotonic() < end:
                try:
                    if not self.session._standing().staged:
                        return True
                    cut.pause(_LOOK_EVERY)
                except Unreachable as error:
                    outage.sit_out(error)
                except HutchError as error:
                    if error.code != "not_found":
                        raise
                    return False
        message = f"the link dropped, and it is not known whether {self.session.name} was started"
        raise HutchError("unreachable", message, f"`hutch show {self.session.name}` tells, once it is back")


@contextlib.contextmanager
def starting(spec: methods.Start) -> Iterator[Start]:
    host = hosts.find(str(spec.on))
    pipe = loaded.pop(id(spec), None) or calling.connect(host, ask=True)
    try:
        yield Start(pipe, spec)
    except HutchError as error:
        failures.readdress(error, host, spec.name)
        raise
    finally:
        if pipe not in _held:
            pipe.close()
