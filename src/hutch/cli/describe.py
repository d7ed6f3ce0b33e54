"""Records and requests in words."""

import datetime
import os
import shlex
import signal
import time

from hutch.model import codec
from hutch.model.records import Record, Request
from hutch.model.text import one_line, safe, shorten

REQUEST_LENGTH = 4000  # of what is shown of a request's input; --json has it all

_STATE_COLOURS = {"blocked": "yellow", "working": "cyan", "idle": "green", "lost": "red", "exited": "faint"}


def ending(exit_code: int | None, number: int | None) -> str:
    if number is not None:
        return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return "status unknown" if exit_code is None else f"status {exit_code}"


def state(record: Record) -> tuple[str, str | None]:
    text = record.state
    if text == "exited":
        text += f" ({ending(record.exit_code, record.signal).removeprefix('status ')})"
    return text, _STATE_COLOURS.get(record.state)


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


def command(record: Record) -> str:
    return shlex.join(record.command)


def _text(value: object) -> str:
    return value if isinstance(value, str) else codec.encode(value).decode()


def request(asked: Request) -> str:
    """Every line of the agent's text is indented, so none can pass for a line of ours."""
    lines = [f"{asked.session}  {asked.id}  {asked.kind}: {one_line(shorten(asked.title, 300))}"]
    has_choices = any(option.kind == "choice" for option in asked.options)
    if (
        asked.kind == "question"
        and has_choices
        and isinstance(asked.input, dict)
        and "questions" in asked.input
    ):
        details = []  # the title and the choices say it all
    elif isinstance(asked.input, dict):
        details = [(f"{one_line(key)}: ", _text(value)) for key, value in asked.input.items()]
    else:
        details = [] if asked.input is None else [("", _text(asked.input))]
    for label, text in details:
        lines.append(f"    {label}" + safe(shorten(text, REQUEST_LENGTH)).replace("\n", "\n      "))
    if has_choices:
        lines += [f"    [{one_line(option.id)}] {one_line(option.label)}" for option in asked.options]
    return "\n".join(lines)


def how_to_settle(asked: Request) -> str:
    kinds = {option.kind for option in asked.options}
    if "allow_once" in kinds:
        return f"hutch approve {asked.session} {asked.id} (or deny)"
    if "choice" in kinds:
        return f"hutch answer {asked.session} {asked.id} CHOICE"
    return f"hutch attach {asked.session}"
