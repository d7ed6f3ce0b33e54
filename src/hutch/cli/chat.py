"""Attaching to a lane that has no terminal: the transcript, and a line to type prompts and answers in."""

import contextlib
import os
import queue
import signal
import sys
import threading

from hutch.cli import describe, output
from hutch.cli.editor import Editor, keys_one_by_one
from hutch.client.handles import Request
from hutch.client.session import Session
from hutch.model.errors import HutchError
from hutch.model.records import ENDED, Event
from hutch.model.text import one_line
from hutch.model.transcript import Transcript
from hutch.wire.methods import Ending

_HELP = "type a prompt and Enter; Ctrl-C interrupts the turn; Ctrl-D or Ctrl-\\ detaches"
_PAST_EVENTS = 2000  # shown on joining
_SEND_WAIT = 1.0  # no key is heard meanwhile, and an agent may take minutes to start

# An event, keys that were typed, a signal's number, or the end of either source.
_Happening = Event | bytes | int | HutchError | None


def chat(session: Session, read_only: bool) -> Ending:
    if (record := session.record()).state in ENDED:
        raise HutchError("wrong_state", f"{session.name} has ended", f"`hutch log {session.name}` shows it")
    joined_at = session._visit()
    happenings: queue.SimpleQueue[_Happening] = queue.SimpleQueue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, lambda number, _: happenings.put(number))

    def follow() -> None:
        try:
            for event in session.events(max(joined_at - _PAST_EVENTS, 0)):
                happenings.put(event)
        except HutchError as error:
            happenings.put(error)
        happenings.put(None)

    def listen() -> None:
        # Not `sys.stdin`, whose lock this thread would still hold when the command leaves.
        with contextlib.suppress(OSError):  # the terminal has gone
            while data := os.read(0, 1 << 16):
                happenings.put(data)
        happenings.put(signal.SIGQUIT)

    with keys_one_by_one():
        output.note(
            f"{session.name} is on the {record.lane} lane; {'Ctrl-D detaches' if read_only else _HELP}"
        )
        for source in (follow, listen):
            threading.Thread(target=source, daemon=True).start()
        return _Chat(session, read_only, joined_at).run(happenings)


class _Chat:
    def __init__(self, session: Session, read_only: bool, joined_at: int) -> None:
        self._session, self._read_only, self._joined_at = session, read_only, joined_at
        self._transcript = Transcript()
        self._editor = Editor()
        self._shown: Request | None = None

    def run(self, happenings: "queue.SimpleQueue[_Happening]") -> Ending:
        while (happening := happenings.get()) is not None:
            if isinstance(happening, HutchError):
                raise happening
            if isinstance(happening, Event):
                self._show(happening)
            elif isinstance(happening, int) and happening not in (signal.SIGINT, signal.SIGQUIT):
                return Ending("signalled", signal=happening)
            elif not self._act(happening):
                print()
                return Ending("detached")
        record = self._session.record()
        output.note(f"{record.name} has ended")
        return Ending(record.state, record.exit_code, record.signal)

    def _act(self, happening: bytes | int) -> bool:
        """False if the user is leaving."""
        if isinstance(happening, int) and (happening == signal.SIGQUIT or self._read_only):
            return False
        try:
            if isinstance(happening, int):
                self._editor.clear()
                self._session.interrupt()
                return True
            for line in self._editor.feed(happening):
                if line is None:
                    return False
                if not self._read_only:
                    self._take(line)
        except HutchError as error:
            output.errors.report(error)
        return True

    def _show(self, event: Event) -> None:
        if not (event.request and self._shown and event.request.id == self._shown.id):
            sys.stdout.write(self._transcript.add(event.type, event.data))
        if event.seq >= self._joined_at and (event.type != "text" or event.seq == self._joined_at):
            request = next(iter(self._session.requests()), None)
            if request and request != self._shown:
                self._editor.clear()  # a half-typed `y` was meant for something else
                print(describe.request(request))
                choices = ", ".join(
                    f"{number} {one_line(each.label)}" for number, each in enumerate(request.options, 1)
                )
                output.result(f"answer with y, n or a number: {choices}" * (not self._read_only))
            self._shown = request
        sys.stdout.flush()

    def _take(self, line: str) -> None:
        """Only a request that has been shown can be answered, and Enter alone answers nothing."""
        word, request = line.strip().lower(), self._shown
        numbers = {str(number): each for number, each in enumerate(request.options, 1)} if request else {}
        if request and word in ("y", "yes"):
            request.approve()
        elif request and word in ("n", "no"):
            request.deny()
        elif request and word in numbers:
            request.answer(numbers[word].id)
        elif request and word:
            output.note("that was not sent; answer the request first, with y, n or one of its numbers")
        elif word in ("y", "n"):
            output.note("no request is open; write `yes` or `no` to say that to the agent")
        elif word:
            self._send(line)

    def _send(self, prompt: str) -> None:
        try:
            behind = self._session._send(prompt, None, _SEND_WAIT)[1]
        except HutchError as error:
            if error.code != "timeout":
                raise
            output.note("queued; the agent has not taken it yet")
            return
        if behind:
            output.note(f"queued behind {behind}")
