"""Turns the dialog that a program is blocked on into a request, and answers it.

One dialog is up at a time, so one request is open at a time. It is answered through a held hook where there
is one, which is bound to the very tool call; else with keys, once the same dialog is seen to be up.
"""

import asyncio
from collections.abc import Iterator

from msgspec import Struct

from hutch.agents import reports, sight
from hutch.agents.attention import REDRAW_ALLOWANCE
from hutch.agents.card import Answer
from hutch.agents.reports import Report
from hutch.agents.sight import SeenDialog
from hutch.lanes.base import Question, Reporter
from hutch.lanes.pty.console import Console
from hutch.lanes.pty.watch import Watch
from hutch.model.errors import HutchError
from hutch.model.records import Option

DRAW_ALLOWANCE = 1.5  # `blocked` has come 0.9 s before its dialog; until then the request would be empty
STEADY = 0.15  # a dialog this old is fully drawn, and takes keys
ANSWER_WAIT = 10.0
UNCLAIMED_HOLD = 3.0  # a hook is let go if no dialog comes of it, as in an agent's print mode
ASKS = 64  # reported and not yet shown; past that the oldest is forgotten
_MOVES = 8

_ALLOW = Option("allow", "Allow once", "allow_once")
_DENY = Option("deny", "Deny", "reject_once")


class _Ask(Struct, eq=False):
    """What a hook said would be allowed. While `decision` is pending, the hook waits for it."""

    report: Report
    at: float
    decision: "asyncio.Future[str] | None"

    @property
    def held(self) -> bool:
        return self.decision is not None and not self.decision.done()

    def release(self, output: str = "") -> None:
        if self.decision and self.held:
            self.decision.set_result(output)


class _Episode(Struct, eq=False):
    """One stretch of being blocked on one thing."""

    began: float
    reported_at: float | None  # the status report that it belongs to
    leftover: str | None  # the fingerprint of the last episode's dialog, which may still be drawn
    dialog: SeenDialog | None = None
    ask: _Ask | None = None
    question: Question | None = None
    request: str | None = None
    answered: bool = False


class Dialogs:
    def __init__(self, console: Console, watch: Watch, reporter: Reporter) -> None:
        self._console = console
        self._watch = watch
        self._reporter = reporter
        self._asks: list[_Ask] = []
        self._episode: _Episode | None = None
        self._last_fingerprint: str | None = None
        self._last_ended = watch.now()

    @property
    def open(self) -> bool:
        return self._episode is not None and self._episode.request is not None

    def hear(self, report: Report) -> "asyncio.Future[str] | None":
        """The decision that the hook is to wait for, if it is to wait."""
        hooks = self._watch.card and self._watch.card.hooks
        if report.meaning != "ask" or not hooks:
            return None
        # While a subagent's hook is held its dialog is not drawn, so nobody could answer there.
        hold = hooks.allow and not report.child and report.tool not in hooks.never_hold
        decision = asyncio.get_running_loop().create_future() if hold else None
        self._asks.append(_Ask(report, self._watch.now(), decision))
        if len(self._asks) > ASKS:
            self._asks.pop(0).release()
        return decision

    def step(self) -> None:
        watch, evidence = self._watch, self._watch.evidence
        for ask in self._asks:
            if ask.held and watch.elapsed(ask.at, UNCLAIMED_HOLD):
                ask.release()
        if not evidence.sight.dialog:
            self._last_fingerprint = None
        if watch.verdict.state != "blocked":
            self.close()
            if watch.verdict.state == "idle":
                self._asks = [ask for ask in self._asks if ask.held or ask.at > watch.now() - UNCLAIMED_HOLD]
            return
        reported_at = evidence.status.at if evidence.status.activity == "blocked" else None
        if self._episode and self._is_over(self._episode, reported_at):
            self.close()
        episode = self._episode = self._episode or _Episode(watch.now(), reported_at, self._last_fingerprint)
        episode.reported_at = episode.reported_at or reported_at
        episode.dialog = self._visible(episode) or episode.dialog
        episode.ask = episode.ask or self._take_ask(episode)
        if not episode.answered and (episode.request or self._is_complete(episode)):
            self._publish(episode)

    def _is_over(self, episode: _Episode, reported_at: float | None) -> bool:
        if episode.reported_at is not None and reported_at not in (None, episode.reported_at):
            return True
        if episode.ask and episode.ask.held and episode.reported_at is not None:
            return False
        shown = self._watch.evidence.sight.dialog
        return bool(episode.dialog and shown and shown.fingerprint != episode.dialog.fingerprint)

    def _visible(self, episode: _Episode) -> SeenDialog | None:
        """The dialog on the screen, if it is this episode's and has stopped changing."""
        watch = self._watch
        dialog = watch.evidence.sight.dialog
        if dialog is None:
            episode.leftover = None
        elif dialog.fingerprint != episode.leftover or watch.elapsed(episode.began, REDRAW_ALLOWANCE):
            return dialog if watch.elapsed(watch.evidence.dialog_at, STEADY) else None
        return None

    def _take_ask(self, episode: _Episode) -> _Ask | None:
        """Keys allow whatever is on the screen, so an ask that is not held must be shown to be that."""
        shown = sight.squash(
            self._watch.evidence.status.detail + (episode.dialog.text if episode.dialog else "")
        )
        scores = [(_overlap(ask.report.input, shown), ask) for ask in self._asks]
        best = max((score for score, _ in scores), default=0)
        candidates = [ask for score, ask in scores if score == best]
        if not best:
            candidates = [ask for ask in candidates if ask.held or ask.at >= self._last_ended]
        if not candidates or any(ask.report.input != candidates[0].report.input for ask in candidates):
            return None
        self._asks.remove(candidates[0])
        return candidates[0]

    def _is_complete(self, episode: _Episode) -> bool:
        watch = self._watch
        if not (watch.card and watch.card.dialogs) or episode.dialog or (episode.ask and episode.ask.held):
            return True
        return watch.elapsed(episode.began, DRAW_ALLOWANCE)

    def _publish(self, episode: _Episode) -> None:
        question = self._question(episode)
        if episode.request is None:
            episode.request = self._reporter.request_opened(question)
        elif question != episode.question:
            self._reporter.request_changed(episode.request, question)
        episode.question = question

    def _question(self, episode: _Episode) -> Question:
        dialog, ask, record = episode.dialog, episode.ask, self._watch.evidence.record
        said = record if record and record.state == "blocked" else None
        kind: str = (said.kind if said else None) or "question"
        title = said and (said.message or said.title)
        options = [_ALLOW, _DENY] if ask and ask.held else []
        if dialog and not options:
            rule = dialog.rule
            kind = kind if rule.only == "reported" else rule.kind
            options = [Option(key, label, "choice") for key, label in sight.dialog_choices(dialog)]
            options += [_ALLOW] * bool(rule.allow) + [_DENY] * bool(rule.reject)
            title = sight.dialog_title(dialog) if rule.title or not title else title
        # The text as first seen: later looks differ only in wrapping and selection.
        shown = episode.question and episode.question.input
        if dialog and not shown:
            shown = {"screen": "\n".join(sight.dialog_lines(dialog))}
        return Question(
            kind=kind,
            title=title or "the program says that it is blocked",
            tool=ask.report.tool if ask else None,
            input=ask.report.input if ask else shown,
            options=options,
        )

    def close(self) -> None:
        if not (episode := self._episode):
            return
        self._episode, self._last_ended = None, self._watch.now()
        shown = episode.dialog or self._watch.evidence.sight.dialog
        self._last_fingerprint = shown.fingerprint if shown else None
        if episode.ask:
            episode.ask.release()  # answered in the agent's own dialog, which leaves the hook hanging
        if episode.request:
            self._reporter.request_closed(episode.request)

    async def settle(self, request_id: str, option: Option, message: str | None) -> None:
        self._watch.look_afresh()
        episode = self._episode
        if episode is None or episode.request != request_id:
            raise _gone(request_id)
        card = self._watch.card
        if episode.ask and episode.ask.held and card and card.hooks:
            self._mark_answered(episode, option, message)
            episode.ask.release(reports.decision(card.hooks, option == _ALLOW, message))
        else:
            await self._press(episode, option, message)
        if not await self._watch.until(
            lambda: self._episode is not episode or self._watch.closed, ANSWER_WAIT
        ):
            self.close()  # never answered twice: what is still up becomes a new request
            self._watch.step()
            raise HutchError(
                "not_confirmed",
                f"the answer to {request_id} was given, but the agent has not moved on",
                "look with `hutch screen`; what it still asks has a new id in `hutch inbox`",
            )

    def _mark_answered(self, episode: _Episode, option: Option, message: str | None) -> None:
        episode.answered = True
        self._reporter.request_answered(episode.request or "", option, message)

    async def _press(self, episode: _Episode, option: Option, message: str | None) -> None:
        watch, writer = self._watch, self._console.writer

        def up() -> SeenDialog | None:
            dialog = watch.evidence.sight.dialog
            same = self._episode is episode and dialog and episode.dialog
            return dialog if same and dialog.fingerprint == episode.dialog.fingerprint else None  # type: ignore[union-attr]

        # Keys that are still unread, such as a person's own answer, must have their effect first.
        if not (await writer.taken(ANSWER_WAIT) and writer.free):
            raise HutchError("wrong_state", "the agent has not read its earlier input", "try again")
        watch.look_afresh()
        if not (dialog := up()):
            raise _gone(episode.request or "")
        answer = {_ALLOW: dialog.rule.allow, _DENY: dialog.rule.reject}.get(option) or Answer(
            keys=[option.id]
        )
        with writer.exclusively(self):
            for _ in range(_MOVES):
                if (dialog := up()) is None or answer.until is None or sight.find(answer.until, dialog.text):
                    break
                writer.write(self, self._console.encode(answer.move))
                await watch.until(lambda before=dialog: watch.evidence.sight.dialog != before, 2)  # type: ignore[misc]
            if (dialog := up()) is None or (answer.until and not sight.find(answer.until, dialog.text)):
                raise _gone(episode.request or "")
            self._mark_answered(episode, option, message)
            writer.write(self, b"".join(map(self._console.encode, answer.keys)))


def _gone(request_id: str) -> HutchError:
    return HutchError(
        "wrong_state",
        f"the dialog of request {request_id} is not on the screen as it was, so no answer was given",
        "`hutch inbox` lists what is open now",
    )


def _overlap(value: object, shown: str) -> int:
    """How much of a tool's input can be found in the squashed text `shown`."""
    return sum(len(text) for text in map(sight.squash, _texts(value)) if text in shown)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
