import json
import os

from hutch.wire import gate
from tests.core.support import Raw


def reloads(session):
    return sum("reloaded" in (event.message or "") for event in session.events(follow=False))


def descriptors(session):
    """What the keeper has open, less its connections, which come and go."""
    folder = f"/proc/{session.record().keeper_pid}/fd"
    targets = []
    for name in os.listdir(folder):
        try:
            targets.append(os.readlink(f"{folder}/{name}"))
        except FileNotFoundError:
            continue
    return sorted(target for target in targets if not target.startswith("socket:"))


def begun(cli, session, method, versions=gate.OURS, **params):
    """A connection with a call that the keeper is known to have begun: it has answered a later one."""
    link = Raw(cli.folder(session.name) / "keeper.sock")
    request = {"jsonrpc": "2.0", "id": "begun", "method": method, "params": params, gate.KEY: versions}
    link.socket.sendall(json.dumps(request).encode() + b"\n")
    assert link.call("explain")["id"] == 1
    return link
