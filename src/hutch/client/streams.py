"""What one session gives as it goes on: its events, its screens, and a turn's text."""

import contextlib
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

import msgspec

from hutch.client import loss
from hutch.client.link import Deadline, Ended, Link, Unanswered
from hutch.model.errors import HutchError
from hutch.model.records import ENDED, Event, Request
from hutch.model.screen import Screen
from hutch.store import files, journal
from hutch.wire import methods

if TYPE_CHECKING:
    from hutch.client.session import Session


def read_event(data: dict[str, object]) -> Event:
    try:
        return msgspec.convert({**data, "data": data}, Event)
    except msgspec.ValidationError:  # a newer type may use a known field's name for something else
        return msgspec.convert(
            {key: data.get(key) for key in ("seq", "time", "type")} | {"data": data}, Event
        )


def timed_out(what: str) -> HutchError:
    return HutchError("timeout", f"timed out following {what}", "it goes on untouched")


def events(
    link: Link, name: str, after: int, follow: bool, deadline: Deadline
) -> Generator[Event, None, None]:
    silence = None
    with contextlib.closing(journal.Tail(link.folder, after)) as tail:
        while True:
            try:
                follow = follow and link.read().record.state not in ENDED
            except HutchError as error:
                if not (error.code == "not_found" and tail.is_holding):
                    raise
                follow = False
            if not follow:
                loss.note(link.folder)
            with files.reporting("read the journal"):
                try:
                    yield from map(read_event, tail.read(hold=follow))
                except FileNotFoundError:
                    raise link.removed() from None
            if silence:
                raise silence
            if not follow:
                return
            try:
                link.call(methods.WAIT_EVENTS, methods.After(tail.after, timeout=deadline.left()), waits=True)
            except Unanswered as error:  # it may have written more before it fell silent
                follow, silence = False, error.as_failure()
            except HutchError as error:
                if not (isinstance(error, Ended) or error.code == "not_found"):
                    raise
                follow = False
            if follow and deadline.left() == 0:
                raise timed_out(name)


def frames(session: "Session", deadline: Deadline) -> Generator[Screen, None, None]:
    last, revision = None, None
    while True:
        screen, revision = session._next_frame(revision, deadline.left())
        if screen != last:
            yield (last := screen)
        if revision is None:
            return
        if deadline.left() == 0:
            raise timed_out(session.name)


def text(
    session: "Session", turn_id: int, deadline: Deadline, on_request: Callable[[Request], object] | None
) -> Generator[str, None, None]:
    seen: set[str] = set()

    def offer_requests() -> None:
        """Those that are open now: the journal also has some that were settled long ago."""
        if on_request:
            turn, requests = session._look_up(turn_id)
            for request in requests:
                if not turn.finished and request.id not in seen:
                    seen.add(request.id)
                    on_request(request)

    running = spoke = False
    after = session._turn_began(turn_id)
    offer_requests()  # it may be queued behind one
    for event in session.events(after, timeout=deadline.left()):
        if event.turn and event.turn.id == turn_id:
            running = event.turn.status == "running"
            if event.turn.finished:
                if event.turn.reply and not spoke:
                    yield event.turn.reply
                return
        elif event.type == "text" and event.text and running:
            spoke = True
            yield event.text
        elif event.request:
            offer_requests()
