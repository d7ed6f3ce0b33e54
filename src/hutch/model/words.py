"""The fields of a record in words, the same on every face."""

import datetime
import os
import shlex
import signal
import time
from collections.abc import Iterator

from hutch.model import codec
from hutch.model.records import Record

MAIN_FIELDS = ("command", "cmd", "file_path", "filePath", "path")  # of a request's input


def ending(exit_code: int | None, number: int | None) -> str:
    if number is not None:
        return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return "status unknown" if exit_code is None else f"status {exit_code}"


def state(record: Record) -> str:
    if record.state == "exited" and record.stopped:
        return "exited (stopped)"
    if record.state == "exited":
        return f"exited ({ending(record.exit_code, record.signal).removeprefix('status ')})"
    return record.state


def age(record: Record) -> str:
    """Of its state. Nobody wrote down when a keeper died."""
    if record.state == "lost":
        return "?"
    try:
        seconds = max(time.time() - datetime.datetime.fromisoformat(record.changed).timestamp(), 0)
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
    return f"{place.path}, begun on {place.branch} from {place.base[:7]}" + ", in a sandbox" * place.sandbox


def fetch_command(record: Record) -> str | None:
    """Brings home the branch of a sandbox, or of a workspace on another machine."""
    if not ((place := record.workspace) and (place.sandbox or record.host)):
        return None
    return fetch(record.address, place.path, [f"{place.branch}:{place.branch}"])


def fetch(session: str, path: str, refspecs: list[str]) -> str:
    """Git's other end runs where the session does, so inside its sandbox."""
    return shlex.join(
        ["git", "fetch", "--upload-pack", f"hutch exec {session} git upload-pack", path, *refspecs]
    )


def command(record: Record) -> str:
    return shlex.join(record.command)


def input_fields(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Every value in a request's input, however deep, so that a diff inside a list still reads as lines."""
    if isinstance(value, dict) and value:
        for key in sorted(value, key=lambda key: key not in MAIN_FIELDS):
            yield from input_fields(value[key], f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict) or "\n" in str(item) for item in value):
        for number, item in enumerate(value, 1):
            yield from input_fields(item, f"{path}.{number}" if path else str(number))
    else:
        yield path, codec.as_text(value)
