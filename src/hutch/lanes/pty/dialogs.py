"""Turns the dialog that a program is blocked on into a request, and answers it.

One dialog is up at a time, so one request is open at a time. It is answered through a held hook where there
is one, which is bound to the very tool call; else with keys, once the same dialog is seen to be up.
"""

from typing import Generic, TypeVar

from msgspec import Struct

from hutch.agents import reports, sight
from hutch.agents.attention import REDRAW_ALLOWANCE
from hutch.agents.card import Answer
from hutch.agents.reports import Report
from hutch.agents.sight import SeenDialog
from hutch.lanes.base import ALLOW, Question, Reporter
from hutch.lanes.pty import wording
from hutch.lanes.pty.asks import UNCLAIMED, Ask, Asks, KeptAsk
from hutch.lanes.pty.console import Console
from hutch.lanes.pty.watch import Watch
from hutch.model.errors import HutchError
from hutch.model.kept import gather, scatter
from hutch.model.records import Option

DRAW_ALLOWANCE = 1.5  # `blocked` has come 0.9 s before its dialog; until then the request would be empty
STEADY = 0.1  # a dialog this old is fully drawn, and its hook has come
ARMED = 0.4  # a dialog this old takes keys: agents ignore those that were meant for what was there before
ANSWER_WAIT = 10.0
_MOVES = 8
_MOVE_WAIT = 2.0


A = TypeVar("A", Ask, KeptAsk)


class _Blocked(Struct, Generic[A], eq=False):
    """One stretch of being blocked on one thing."""

    began: float
    reported_at: float | None  # the report that it belongs to
    leftover: str | None  # the fingerprint of the last episode's dialog, which may still be drawn
    dialog: SeenDialog | None = None  # as first seen
    ask: A | None = None
    question: Question | None = None
    request: str | None = None
    touched: bool = False
    answered: bool = False


class _Episode(_Blocked[Ask]):
    @property
    def held(self) -> bool:
        return self.ask is not None and self.ask.held


class Dialogs:
    class Kept(Struct):
        asks: list[KeptAsk]
        episode: _Blocked[KeptAsk] | None
        last_fingerprint: str | None
        last_ended: float

    def __init__(self, console: Console, watch: Watch, reporter: Reporter) -> None:
        self._console = console
        self._watch = watch
        self._reporter = reporter
        self._asks = Asks()
        self._episode: _Episode | None = None
        self._last_fingerprint: str | None = None
        self._last_ended = watch.now()

    def keep(self) -> Kept:
        episode: _Blocked[KeptAsk] | None = None
        if now := self._episode:
            episode = gather(_Blocked, now, ask=now.ask and now.ask.keep())
        return gather(Dialogs.Kept, self, asks=[ask.keep() for ask in self._asks.waiting], episode=episode)

    def restore(self, kept: Kept) -> None:
        scatter(kept, self, but=("asks", "episode"))
        self._asks.waiting = [ask.restored() for ask in kept.asks]
        if was := kept.episode:
            self._episode = gather(_Episode, was, ask=was.ask and was.ask.restored())

    def ask_at(self, moment: float) -> Ask | None:
        asks = [*self._asks.waiting, self._episode.ask if self._episode else None]
        return next((ask for ask in asks if ask and ask.at == moment), None)

    @property
    def open(self) -> bool:
        return self._episode is not None and self._episode.request is not None

    def hear(self, report: Report) -> Ask | None:
        hooks = self._watch.card and self._watch.card.hooks
        if hooks and (report.meaning == "ask" or (report.meaning == "tool" and report.is_question)):
            return self._asks.add(hooks, report, self._watch.now())
        return None

    def saw_keys(self) -> None:
        if self._episode:
            self._episode.touched = True

    def step(self) -> None:
        watch, evidence = self._watch, self._watch.evidence
        if not evidence.sight.dialog:
            self._last_fingerprint = None
        if watch.verdict.state != "blocked":
            self.close()
            if self._asks.waiting and watch.elapsed(
                max(self._asks.waiting[0].at, self._last_ended), UNCLAIMED
            ):
                self._asks.forget(older_than=watch.now() - UNCLAIMED)
                watch.step_at(watch.now() + UNCLAIMED)
            return
        reported_at = evidence.reported.at if evidence.reported.activity == "blocked" else None
        if self._episode and self._is_over(self._episode, reported_at):
            self.close()
        episode = self._episode = self._episode or _Episode(watch.now(), reported_at, self._last_fingerprint)
        episode.reported_at = episode.reported_at or reported_at
        if not episode.answered:
            episode.dialog = episode.dialog or self._visible(episode)
            self._match(episode)
            if episode.request or self._is_complete(episode):
                self._publish(episode)

    def _is_over(self, episode: _Episode, reported_at: float | None) -> bool:
        if episode.reported_at is not None and reported_at not in (None, episode.reported_at):
            return True
        if episode.held and episode.reported_at is not None:
            return False
        shown = self._watch.evidence.sight.dialog
        if episode.answered and episode.dialog is None:  # answered by its hook before it was drawn
            return episode.reported_at is None and self._visible(episode) is not None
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

    def _match(self, episode: _Episode) -> None:
        if not self._asks.waiting or (episode.reported_at is None and episode.dialog is None):
            return
        said = self._watch.evidence.reported
        shown = sight.squash(said.detail + (episode.dialog.text if episode.dialog else ""))
        score = episode.ask.overlap(shown) if episode.ask else -1
        if not (ask := self._asks.take(shown, self._last_ended, better_than=score)):
            return
        if episode.ask:  # a request's id never comes to stand for something else
            self._asks.waiting.append(episode.ask)
            self._withdraw(episode)
        episode.ask = ask

    def _is_complete(self, episode: _Episode) -> bool:
        watch, card = self._watch, self._watch.card
        if not (card and card.dialogs) or (episode.ask and not episode.ask.report.is_question):
            return True
        if episode.ask and episode.ask.report.choices:
            return True
        if episode.dialog:
            hook_due = watch.hooks_work and episode.dialog.rule.kind == "permission"
            return not hook_due or watch.elapsed(episode.began, ARMED)
        return watch.elapsed(
            episode.began, ARMED if watch.evidence.reported.kind == "auth" else DRAW_ALLOWANCE
        )

    def _publish(self, episode: _Episode) -> None:
        report = episode.ask.report if episode.ask else None
        question = wording.question(self._watch.evidence.reported, report, episode.held, episode.dialog)
        known, episode.question = episode.question, question
        if episode.request is None:
            episode.request = self._reporter.request_opened(question)
        elif question != known:
            self._reporter.request_changed(episode.request, question)

    def _withdraw(self, episode: _Episode) -> None:
        if episode.request:
            self._reporter.request_closed(episode.request)
            episode.request = None

    def close(self) -> None:
        if not (episode := self._episode):
            return
        self._episode, self._last_ended = None, self._watch.now()
        self._last_fingerprint = episode.dialog.fingerprint if episode.dialog else None
        if episode.ask:
            episode.ask.release()  # answered in the agent's own dialog, which leaves the hook hanging
        self._withdraw(episode)

    async def settle(self, request_id: str, option: Option, message: str | None) -> bool:
        self._watch.look_afresh()
        episode = self._episode
        if episode is None or episode.request != request_id:
            raise _gone(request_id)
        if episode.ask and episode.ask.cancelled:
            # The request shows that hook's input, and keys would allow whatever is on the screen.
            self._ask_anew()
            raise _gone(request_id)
        hooks = self._watch.card and self._watch.card.hooks
        told = False
        if episode.ask and episode.held and hooks:
            self._mark_answered(episode, option, message)
            episode.ask.release(reports.decision(hooks, option == ALLOW, message))
            told = "{message}" in (hooks.deny or "")
        else:
            await self._press(episode, request_id, option, message)
        if not await self._watch.until(
            lambda: self._episode is not episode or self._watch.closed, ANSWER_WAIT
        ):
            self._ask_anew()  # it is never answered twice
            raise HutchError(
                "not_confirmed",
                f"the answer to {request_id} was given, but the agent has not moved on",
                "look with `hutch screen`; what it still asks has a new id in `hutch inbox`",
            )
        return told

    def _ask_anew(self) -> None:
        """Whatever is still up becomes a new request."""
        self.close()
        self._watch.step()

    def _mark_answered(self, episode: _Episode, option: Option, message: str | None) -> None:
        episode.answered = True
        self._reporter.request_answered(episode.request or "", option, message)

    def _still_up(self, episode: _Episode, request_id: str) -> SeenDialog | None:
        dialog = self._watch.evidence.sight.dialog
        if self._episode is episode and episode.request == request_id and dialog and episode.dialog:
            return dialog if dialog.fingerprint == episode.dialog.fingerprint else None
        return None

    async def _press(self, episode: _Episode, request_id: str, option: Option, message: str | None) -> None:
        watch, writer = self._watch, self._console.writer

        def armed() -> bool:
            shown = episode.dialog is not None and watch.evidence.sight.dialog is not None
            drawn = shown and watch.elapsed(watch.evidence.dialog_at, ARMED)
            return self._episode is not episode or (drawn and watch.elapsed(watch.key_at, ARMED))

        watch.step()
        await watch.until(armed, ANSWER_WAIT)
        # Keys that are still unread, such as a person's own answer, must have their effect first.
        if not (await writer.taken(ANSWER_WAIT) and writer.free):
            raise HutchError("wrong_state", "the agent has not read its earlier input", "try again")
        watch.look_afresh()
        dialog = self._still_up(episode, request_id)
        offered = wording.answers(dialog).items() if dialog and armed() else ()
        if not (answer := next((keys for each, keys in offered if each.id == option.id), None)):
            raise _gone(request_id)
        if answer.untouched and episode.touched:
            raise HutchError(
                "wrong_state",
                "someone may have moved the dialog's selection",
                "answer it with `hutch attach`",
            )
        with writer.exclusively(self):
            await self._select(episode, request_id, answer)
            self._mark_answered(episode, option, message)
            writer.write(self, b"".join(map(self._console.encode, answer.keys)))

    async def _select(self, episode: _Episode, request_id: str, answer: Answer) -> None:
        for _ in range(_MOVES):
            if not (dialog := self._still_up(episode, request_id)):
                break
            if answer.until is None or sight.find(answer.until, dialog.text):
                return
            self._console.writer.write(self, self._console.encode(answer.move))
            await self._watch.until_sight_changes(_MOVE_WAIT)
        raise _gone(request_id)


def _gone(request_id: str) -> HutchError:
    return HutchError(
        "wrong_state",
        f"the dialog of request {request_id} is not on the screen as it was, so no answer was given",
        "`hutch inbox` lists what is open now; if it is still there, a draft may hide it: see `hutch screen`",
    )
