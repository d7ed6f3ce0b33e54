"""Which agent has a terminal's keyboard, when a session's own program is a shell or a wrapper."""

import contextlib
import os

from hutch.agents.card import Card
from hutch.agents.catalog import Catalog
from hutch.system import host

_PROCESSES = 16  # looked at, of one job; an agent is the job itself or just under its wrappers


def recognise(catalog: Catalog, group: int) -> tuple[Card, int] | None:
    """The card and pid of the agent in this process group."""
    pids = [group]
    for pid in pids:
        if card := catalog.recognise(host.command_line(pid)):
            return card, pid
        pids += [child for child in host.children(pid) if in_group(child, group)][: _PROCESSES - len(pids)]
    return None


def in_group(pid: int, group: int | None) -> bool:
    with contextlib.suppress(OSError):
        return os.getpgid(pid) == group and host.start_time(pid) is not None
    return False
