"""Finds where turns begin and end on a terminal, and ties each to its prompt and its reply."""

import unicodedata

from msgspec import Struct

from hutch.agents import reports
from hutch.agents.attention import NEVER
from hutch.agents.reports import Report
from hutch.agents.sight import find
from hutch.lanes.base import Outcome, Reporter
from hutch.lanes.pty.watch import Watch
from hutch.model.records import TurnError

HOOK_ALLOWANCE = 1.0  # between a status report and the hook that gives its details
WORK_ALLOWANCE = 20.0  # between the hook that takes a prompt and any other sign of work
ENTER_ALLOWANCE = 10.0  # between a person's Enter and the turn that it is taken to have begun


class _Turn(Struct):
    began: float
    sent: str | None = None  # the prompt, if hutch sent it
    announced: bool = False
    worked: bool = False
    prompted: bool = False  # the agent has said which prompt it is working on
    stop: Report | None = None
    failure: Report | None = None
    interrupted: bool = False
    resting_since: float | None = None


class Tracker:
    """`hooks_work`, `entered_at` and `expected` are set from outside, before the step that reads them."""

    def __init__(self, watch: Watch, reporter: Reporter) -> None:
        self._watch = watch
        self._reporter = reporter
        self._turn: _Turn | None = None
        self._count = 0
        self.hooks_work = False
        self.entered_at = NEVER  # when a person last pressed Enter
        self.expected: str | None = None  # the prompt whose Enter hutch has pressed

    @property
    def running(self) -> bool:
        return self._turn is not None

    def interrupting(self) -> None:
        """A key that interrupts was pressed."""
        if self._turn and self._watch.verdict.state in ("working", "blocked"):
            self._turn.interrupted = True

    def hear(self, report: Report) -> None:
        if report.child:
            return
        if report.meaning == "prompt":
            self._prompted(report.prompt or "")
        elif not (turn := self._turn):
            return
        elif report.meaning == "stop" and not report.pending:
            # A later stop under another id answers what a person typed ahead, not this turn's prompt.
            if turn.stop is None or turn.stop.turn == report.turn:
                turn.stop = report
        elif report.meaning == "fail":
            turn.failure = report
        elif report.meaning == "interrupt":
            turn.interrupted = True

    def _prompted(self, prompt: str) -> None:
        if self._turn and self._turn.resting_since is not None and self._turn.prompted:
            self._end(self._outcome(self._turn, final=True))
        turn = self._turn or self._begin()
        if turn.prompted:  # typed ahead, or the agent's note to itself: it joins the running turn
            return
        if turn.sent is not None and not self._is_command(turn.sent) and not _holds(prompt, turn.sent):
            error = TurnError("protocol", "the agent began another prompt in place of this one")
            self._end(Outcome("unknown", error=error))
            turn = self._begin()
        turn.prompted = True
        if turn.sent is None and turn.announced:
            self._reporter.turn_prompted(self._origin(turn, prompt), prompt)
        elif turn.sent is None:
            self._announce(turn, prompt)

    def _is_command(self, prompt: str) -> bool:
        return bool((card := self._watch.card) and find(card.input.command, prompt))

    def _begin(self) -> _Turn:
        self._turn = turn = _Turn(self._watch.now(), sent=self.expected)
        if self.expected is not None:
            self.expected, turn.announced = None, True
            self._reporter.prompt_taken()
        return turn

    def _origin(self, turn: _Turn, prompt: str | None) -> str:
        if prompt and (card := self._watch.card) and find(card.own_prompt, prompt):
            return "agent"
        if turn.began < self.entered_at + ENTER_ALLOWANCE:
            return "terminal"
        # Before any turn it may be a prompt from the command line.
        return "agent" if self._count and self.entered_at == NEVER else "unknown"

    def _announce(self, turn: _Turn, prompt: str | None = None) -> None:
        turn.announced = True
        self._reporter.turn_began(self._origin(turn, prompt), prompt)

    def step(self) -> None:
        watch, turn = self._watch, self._turn
        state = watch.verdict.state
        if turn is None:
            asks = state == "blocked" and not self._wants_login()
            if not (state == "working" or (asks and self.expected is not None)):
                return
            turn = self._begin()
        at_rest = state in ("idle", "running") or (state == "blocked" and self._wants_login())
        # Commands such as /clear look like work for a moment, and fire no prompt hook.
        brief = self.hooks_work and not watch.elapsed(turn.began, HOOK_ALLOWANCE)
        if not turn.announced and (not brief or watch.verdict.activity in ("blocked", "done", "error")):
            self._announce(turn)
        if not at_rest:
            turn.worked, turn.resting_since = True, None
        elif not (turn.worked or turn.stop or turn.failure or watch.elapsed(turn.began, WORK_ALLOWANCE)):
            pass  # the hook has come first, and this is still the rest from before the turn
        elif not turn.announced:
            self._turn = None
        else:
            turn.resting_since = turn.resting_since or watch.now()
            if outcome := self._outcome(turn, final=watch.elapsed(turn.resting_since, HOOK_ALLOWANCE)):
                self._end(outcome)

    def _wants_login(self) -> bool:
        record = self._watch.evidence.record
        return record is not None and record.kind == "auth"

    def _outcome(self, turn: _Turn, final: bool) -> Outcome | None:
        """None while a hook that would say more may still come."""
        watch = self._watch
        card, activity, said = watch.card, watch.verdict.activity, watch.evidence.status.detail
        patient = self.hooks_work and not final
        if turn.failure:
            message = turn.failure.reply or said or "the agent reported a failure"
            return Outcome("failed", error=reports.turn_error(card, message, turn.failure.error))
        if self._wants_login() and activity == "blocked":
            return None if patient else Outcome("failed", error=TurnError("auth", said or "it wants a login"))
        if activity == "error":
            error = reports.turn_error(card, said or "the agent reported an error")
            return None if patient else Outcome("failed", error=error)
        if turn.stop and (activity == "done" or not turn.interrupted):
            return Outcome("done", turn.stop.reply)
        if activity == "done":
            return None if patient and turn.prompted else Outcome("done")
        if turn.interrupted:
            return Outcome("interrupted")
        if turn.sent is not None and self._is_command(turn.sent) and not turn.prompted:
            return Outcome("done")
        if card and watch.verdict.source == "status":
            return Outcome(card.idle_ends_turn_as)
        return None if patient else Outcome("unknown")

    def _end(self, outcome: Outcome | None) -> None:
        if self._turn and self._turn.announced and outcome:
            self._reporter.turn_ended(outcome)
        if self._turn and self.entered_at <= self._turn.began:
            self.entered_at = NEVER
        self._turn, self._count = None, self._count + 1

    def close(self) -> None:
        """The program has ended. A turn that it had finished keeps its result."""
        if (turn := self._turn) and (turn.resting_since is not None or turn.stop or turn.failure):
            self._end(self._outcome(turn, final=True))


def _holds(received: str, sent: str) -> bool:
    """Agents trim, normalise and wrap a prompt, so only its letters and digits are compared."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, unicodedata.normalize("NFC", text)))

    return letters(sent) in letters(received)
