"""The far end of a start. What is prepared here is undone when the link goes, unless it was finished."""

import contextlib
import os
import select
from collections.abc import Callable
from typing import Any

from hutch.client import start
from hutch.client.remote import login
from hutch.client.remote.far import Bridge, Gone
from hutch.model.errors import HutchError
from hutch.wire import methods


def _prepare(bridge: Bridge, spec: methods.Start) -> methods.Prepared:
    login.adopt_environment()
    spec.on, spec.cwd = None, os.path.expanduser(spec.cwd)
    with contextlib.ExitStack() as unpacking:
        if spec.workspace and "parcel" in bridge.state:
            from hutch.client.remote import far_sync

            file, spec.workspace.parcel = bridge.state.pop("parcel")
            unpacking.enter_context(file)
            far_sync.place(spec)
        else:
            start.place_here(spec)
        started = bridge.state["start"] = bridge.resources.enter_context(start.starting(spec))
    return methods.Prepared(started.session.id, started.session.name, started.warnings)


def _finish(bridge: Bridge) -> None:
    if "start" not in bridge.state:
        raise HutchError("protocol", "the session is not prepared", "call `prepare` first")
    bridge.state.pop("start").finish()


def _hold(bridge: Bridge) -> None:
    """This process stands in for the owner of a session, for as long as the link lasts."""
    bridge.rest()
    select.select([bridge.input], [], [])
    raise Gone


CALLS: dict[str, Callable[..., Any]] = {"prepare": _prepare, "finish": _finish, "hold": _hold}
