"""The fields of a record in words, the same on every face."""

import datetime
import os
import shlex
import signal
import time

from hutch.model.records import Record


def ending(exit_code: int | None, number: int | None) -> str:
    if number is not None:
        return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return "status unknown" if exit_code is None else f"status {exit_code}"


def state(record: Record) -> str:
    if record.state == "exited":
        return f"exited ({ending(record.exit_code, record.signal).removeprefix('status ')})"
    return record.state


def age(timestamp: str) -> str:
    try:
        seconds = max(time.time() - datetime.datetime.fromisoformat(timestamp).timestamp(), 0)
    except (ValueError, OverflowError):  # one damaged record must not cost the whole list
        return "?"
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit}"
    return f"{seconds // 1:.0f}s"


def directory(path: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return "~" + path[len(home) :] if home and (path + "/").startswith(home + "/") else path


def workspace(record: Record) -> str | None:
    if not (place := record.workspace):
        return None
    return f"{place.path}, on {place.branch} from {place.base[:7]}" + ", in a sandbox" * place.sandbox


def fetch_command(record: Record) -> str | None:
    """Brings a sandbox's commits home. Git's other end runs inside the sandbox."""
    if not ((place := record.workspace) and place.sandbox):
        return None
    name = f"{record.host}:{record.name}" if record.host else record.name
    helper = f"hutch exec {name} git upload-pack"
    return shlex.join(["git", "fetch", "--upload-pack", helper, place.path, f"{place.branch}:{place.branch}"])


def command(record: Record) -> str:
    return shlex.join(record.command)
