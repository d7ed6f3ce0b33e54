"""attach."""

import os
import sys

import click

from hutch.cli import candidates, describe, options, output
from hutch.client import attach as attachment
from hutch.client import calls, listing
from hutch.client.link import Unanswered
from hutch.client.session import Session, get, of
from hutch.model.errors import HutchError
from hutch.model.records import ENDED, Record
from hutch.store.config import Config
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
    inside = os.environ.get("HUTCH_SESSION")
    live = [each for each in listing.records(Home()) if each.state not in ENDED and each.id != inside]
    if not live:
        raise HutchError("not_found", "there is no live session", "start one with `hutch run claude`")
    choices = [record for record in live if record.cwd == os.path.realpath(".")] or live
    record = choices[0] if len(choices) == 1 else _pick(choices)
    return of(record)


@click.command()
@click.argument("session", required=False, shell_complete=candidates.sessions)
@click.option("--next", "next_one", is_flag=True, help="Join the one that has needed you longest.")
@click.option("--read-only", is_flag=True, help="Look without typing or resizing.")
def attach(session: str | None, next_one: bool, read_only: bool) -> int:
    """Join this terminal to a session. Ctrl-\\ detaches, unless the settings name another key.

    Without SESSION: this directory's, else the only one, else a choice.

    \b
    Example:
      hutch attach fix
    """
    if session is not None and next_one:
        raise options.refuse("--next cannot be combined with a session")
    found = get(session) if session is not None else None
    if not attachment.has_terminal():
        raise HutchError(
            "usage", "attach needs a terminal", "scripts can use `hutch screen` and `hutch keys`"
        )
    tour = Tour(calls.keys(), read_only)
    found = found or (_waiting() if next_one else _default())
    return leave(*tour.go_on(found, tour.join(found)))


def _waiting() -> Session:
    if record := calls.longest_waiting(Home()):
        return of(record)
    raise HutchError("not_found", "no session needs you", "`hutch ls` lists them")


def _awake(session: Session) -> Record:
    if (standing := session._standing()).frozen:
        raise Unanswered(standing.record, is_frozen=True, sent=False)
    return standing.record


class Tour:
    """One terminal's way from session to session, by the `next_key`."""

    def __init__(self, keys: Config, read_only: bool = False) -> None:
        self.keys, self._read_only = keys, read_only
        self._visited: set[str] = set()
        self._next: Session | None = None

    def choose_next(self, leaving: Session) -> bool:
        """One that stays blocked is still the longest wait, so all the others get their turn first."""
        home = leaving._home
        self._visited.add(leaving.id)
        if not (record := calls.longest_waiting(home, self._visited)):
            self._visited = {leaving.id}
            record = calls.longest_waiting(home, self._visited)
        self._next = of(record, home) if record and not leaving._owner else None
        return self._next is not None

    def join(self, session: Session) -> Ending:
        record = _awake(session)
        try:
            return self._attach(session, record)
        except HutchError as error:
            return self.rejoin(session, error)

    def rejoin(self, session: Session, error: HutchError) -> Ending:
        """After an attach has failed, and the terminal is as it was: only a dropped link is waited out."""
        while error.code == "unreachable" and session._host and not session._owner:
            from hutch.client.remote import calling

            output.note(f"{error.message}; reconnecting. {session.name} goes on, and Ctrl-C gives up")
            calling.await_return(session._host, error)
            try:
                if (record := _awake(session)).state in ENDED:
                    return Ending(record.state, record.exit_code, record.signal)
                return self._attach(session, record)
            except HutchError as again:
                error = again
        raise error

    def _attach(self, session: Session, record: Record) -> Ending:
        if record.lane != "pty":
            from hutch.cli.chat import chat

            return chat(session, self._read_only, self.keys, lambda: self.choose_next(session))
        with (
            attachment.raw_terminal() as terminal,
            attachment.attaching(session, terminal, self.keys, self._read_only) as attached,
        ):
            attached.may_jump = lambda: self.choose_next(session)
            return attached.run()

    def go_on(self, session: Session, ending: Ending) -> tuple[Session, Ending]:
        """After an attach to `session`: the last session of the tour, and how that attach ended."""
        while ending.reason == "detached" and self._next:
            session, self._next = self._next, None
            output.note(f"now in {session.name}")
            ending = self.join(session)
        return session, ending
