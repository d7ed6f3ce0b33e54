"""hutch for asyncio. What this module exports is public, and is as in `hutch`, but awaited.

Cancelling a call ends only that call: its session goes on, and can be used at once.
"""

from hutch.aio.api import doctor, install, list_agents, list_installs, report, uninstall, version, Request, Session, Turn, events, get, inbox, run, sessions, wait
from hutch.model.errors import HutchError
from hutch.model.records import Event, Record
from hutch.model.screen import Screen
from hutch.process.child_async import Process, spawn

__all__ = [
    "Event",
    "HutchError",
    "Process",
    "Record",
    "Request",
    "Screen",
    "Session",
    "Turn",
    "events",
    "get",
    "inbox",
    "run",
    "sessions",
    "spawn",
    "wait",
    "doctor",
    "install",
    "list_agents",
    "list_installs",
    "report",
    "uninstall",
    "version",
]
