"""hutch keeps coding agents alive in supervised sessions, and says which one needs you.

What this module exports is the public API. The names load on first use, so importing it costs nothing.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hutch.client.handles import Request, Turn
    from hutch.client.session import Session, get, sessions
    from hutch.client.start import run
    from hutch.model.errors import HutchError
    from hutch.model.records import Event, Record
    from hutch.model.screen import Screen
    from hutch.process.child import Process, spawn

__all__ = [
    "Event",
    "HutchError",
    "Process",
    "Record",
    "Request",
    "Screen",
    "Session",
    "Turn",
    "get",
    "run",
    "sessions",
    "spawn",
]

_HOMES = {
    "Event": "model.records",
    "HutchError": "model.errors",
    "Process": "process.child",
    "Record": "model.records",
    "Request": "client.handles",
    "Screen": "model.screen",
    "Session": "client.session",
    "Turn": "client.handles",
    "get": "client.session",
    "run": "client.start",
    "sessions": "client.session",
    "spawn": "process.child",
}

if not TYPE_CHECKING:  # hidden, or a type checker would accept any name

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'hutch' has no attribute {name!r}")
        return getattr(__import__(f"hutch.{_HOMES[name]}", fromlist=[name]), name)

    def __dir__():
        return __all__
