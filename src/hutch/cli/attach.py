"""attach."""

import os
import sys

import click

from hutch.cli import describe, output
from hutch.client import attach as attachment
from hutch.client import frozen, listing
from hutch.client.link import Unanswered
from hutch.client.session import Session, get
from hutch.model.errors import HutchError
from hutch.model.records import ENDED, Record
from hutch.store.home import Home
from hutch.wire.methods import Ending


def leave(session: Session, ending: Ending) -> int:
    """Say how an attach ended, once the terminal is as it was, and give its exit status."""
    if ending.reason == "lost":
        raise HutchError(
            "ended", f"the keeper of {session.name} was terminated", "`hutch ls` shows it as lost"
        )
    if ending.reason == "detached" and session._owner:
        output.note(f"detached, which ended {session.name}: it was started with --owned")
    elif ending.reason == "detached":
        output.note(f"detached; come back with `hutch attach {session.name}`")
    elif ending.stopped:
        output.note(f"{session.name} was stopped")
    elif ending.reason == "exited" and ending.signal:
        output.note(f"{session.name} was ended by {describe.ending(None, ending.signal)}")
    if ending.signal:
        return 128 + ending.signal
    return 1 if ending.reason == "exited" and ending.exit_code is None else ending.exit_code or 0


def _pick(records: list[Record]) -> Record:
    rows: list[list[output.Styled]] = [
        [
            str(number),
            record.name,
            describe.state(record),
            record.needs or "-",
            describe.directory(record.cwd),
        ]
        for number, record in enumerate(records, 1)
    ]
    output.table(("", "NAME", "STATE", "NEEDS", "DIRECTORY"), rows)
    print("Attach to: ", end="", flush=True)
    choice = sys.stdin.readline().strip()
    by_number = {str(number): record for number, record in enumerate(records, 1)}
    if record := (by_number | {record.name: record for record in records}).get(choice):
        return record
    raise HutchError("not_found", f"{choice!r} is not in the list", "give a number or a name from it")


def _default() -> Session:
    home = Home()
    inside = os.environ.get("HUTCH_SESSION")
    live = [each for each in listing.records(home) if each.state not in ENDED and each.id != inside]
    if not live:
        raise HutchError("not_found", "there is no live session", "start one with `hutch run claude`")
    candidates = [record for record in live if record.cwd == os.path.realpath(".")] or live
    record = candidates[0] if len(candidates) == 1 else _pick(candidates)
    return Session(home, record.id, record.name)


@click.command()
@click.argument("session", required=False)
@click.option("--read-only", is_flag=True, help="Look without typing or resizing.")
def attach(session: str | None, read_only: bool) -> int:
    """Join this terminal to a session. Ctrl-\\ detaches.

    Without SESSION: this directory's, else the only one, else a choice.

    \b
    Example:
      hutch attach fix
    """
    found = get(session) if session is not None else None
    if not attachment.has_terminal():
        raise HutchError(
            "usage", "attach needs a terminal", "scripts can use `hutch screen` and `hutch keys`"
        )
    found = found or _default()
    if frozen.is_frozen(stored := found._link.read()):
        raise Unanswered(stored.record, is_frozen=True, sent=False)
    if stored.record.lane != "pty":
        from hutch.cli.chat import chat

        return leave(found, chat(found, read_only))
    with attachment.raw_terminal() as terminal, attachment.attaching(found, terminal, read_only) as attached:
        ending = attached.run()
    return leave(found, ending)
