"""The terminal lane as a whole: passes evidence to its parts, and publishes the state that they agree on."""

import asyncio
from typing import Any

from hutch.agents import reports
from hutch.agents.card import Activity, Card
from hutch.lanes.base import Obstacle, Outcome, Reporter
from hutch.lanes.pty import typist
from hutch.lanes.pty.console import Console
from hutch.lanes.pty.dialogs import ANSWER_WAIT, Dialogs
from hutch.lanes.pty.hooks import Voice
from hutch.lanes.pty.tracker import Tracker
from hutch.lanes.pty.watch import Watch
from hutch.model.errors import HutchError
from hutch.model.records import Option
from hutch.terminal.keyboard import Key

FIRST_REPORT_ALLOWANCE = 5.0  # after the agent is at its prompt; then its hooks are `silent`
_KEY_GAP = 0.1  # so that Esc is not read as Alt with the next key

_HOOK_ACTIVITY: dict[str, Activity] = {
    "prompt": "working",
    "tool": "working",
    "stop": "done",
    "fail": "error",
    "interrupt": "idle",
}


class PtyLane:
    def __init__(self, console: Console, reporter: Reporter, card: Card | None) -> None:
        self._console = console
        self._reporter = reporter
        self._watch = Watch(console, reporter, card)
        self._tracker = Tracker(self._watch, reporter)
        self._dialogs = Dialogs(console, self._watch, reporter)
        self._typist = typist.Typist(console, self._watch, self._tracker)
        self._voice = Voice()
        self._hooks = "pending" if card and card.hooks else "off"
        self._report_due: float | None = None
        self._obstacle: Obstacle | None = None
        self._watch.on_step = self._step

    def begin(self) -> None:
        """The program has started."""
        card = self._watch.card
        self._reporter.describe(agent=card.name if card else None)
        self._watch.step()

    def _step(self) -> None:
        verdict = self._watch.verdict
        self._tracker.step()
        self._dialogs.step()
        self._check_hooks()
        # A state is held back until what goes with it is ready: a turn's result, or a request.
        early = (verdict.state == "idle" and self._tracker.running) or (
            verdict.state == "blocked" and not self._dialogs.open
        )
        if not early:
            self._reporter.set_state(verdict.state, verdict.source)
        else:
            self._reporter.set_state("working" if self._watch.evidence.ready else "starting", verdict.source)
        if (obstacle := self._typist.obstacle()) != self._obstacle or obstacle is None:
            self._obstacle = obstacle
            self._reporter.way_changed()

    def _check_hooks(self) -> None:
        watch = self._watch
        if self._hooks == "pending" and watch.evidence.ready:
            self._report_due = self._report_due or watch.now()
            if watch.elapsed(self._report_due, FIRST_REPORT_ALLOWANCE):
                self._hooks = "silent"
                self._reporter.notice("the agent's hooks are silent: its first report is overdue")
        self._reporter.describe(hooks=self._hooks)

    async def hook(self, payload: dict[str, Any], helper: int) -> str:
        """Take a hook's report, and return what the hook is to print."""
        card = self._watch.card
        if not (card and card.hooks):
            raise HutchError("wrong_state", "this session's program has no card with hooks", "use --agent")
        report = reports.read(card.hooks, payload)
        if not self._voice.is_ours(helper):
            return ""
        self._console.catch_up()  # what the agent wrote before it ran the hook comes first
        self._hooks, self._tracker.hooks_work = "ok", True
        if report.conversation and not report.child:
            self._reporter.describe(conversation=report.conversation)
        if report.meaning == "tool":
            self._reporter.add_event("tool", tool=report.tool, input=report.input)
        if report.meaning in _HOOK_ACTIVITY and not (report.child or report.pending):
            self._watch.evidence.heard(_HOOK_ACTIVITY[report.meaning], report.event, self._watch.now())
        self._tracker.hear(report)
        decision = self._dialogs.hear(report)
        self._watch.step()
        if decision is None:
            return ""
        try:
            return await decision
        finally:
            asyncio.get_running_loop().call_soon(self._watch.step)  # the agent may have cancelled the hook

    def saw_keys(self, pressed: list[tuple[Key, int]]) -> None:
        self._typist.saw_keys(pressed)
        for key, _ in pressed:
            if key == "enter":
                self._tracker.entered_at = self._watch.now()
            elif key in ("escape", "interrupt"):
                self._tracker.interrupting()
        if self._watch.verdict.state != "running":
            self._watch.step_at(self._watch.now() + typist.KEY_REST)

    def check_prompt(self, prompt: str) -> str:
        return typist.check_prompt(prompt)

    def obstacle(self) -> Obstacle | None:
        return self._typist.obstacle()

    async def deliver(self, prompt: str) -> Outcome | None:
        return await self._typist.deliver(prompt)

    async def settle(self, request_id: str, option: Option, message: str | None) -> None:
        await self._dialogs.settle(request_id, option, message)

    async def interrupt(self) -> None:
        watch, tracker = self._watch, self._tracker
        watch.look_afresh()
        # At rest, Esc opens menus; in a start-up dialog it quits.
        if tracker.running and watch.verdict.state != "idle":
            tracker.interrupting()
            for key in watch.card.input.interrupt if watch.card else ("Esc",):
                self._console.writer.write(self, self._console.encode(key))
                await asyncio.sleep(_KEY_GAP)
        if not await watch.until(lambda: not tracker.running or watch.closed, ANSWER_WAIT):
            raise HutchError(
                "not_confirmed",
                f"the agent is still {watch.verdict.state}, {ANSWER_WAIT:g} s after its interrupt key",
                "it may have background tasks; look with `hutch screen`, or end it with `hutch stop`",
            )

    def explain(self) -> list[str]:
        verdict = self._watch.verdict
        lines = [f"{verdict.state}, by {verdict.source}: {verdict.reason}"]
        lines += [f"overruled: {claim}" for claim in verdict.overruled]
        if verdict.state == "idle" and self._obstacle:
            lines.append(f"a prompt would wait for {self._obstacle.reason}")
        return lines

    def close(self) -> None:
        """The program has ended, and all its output has been read."""
        self._watch.look()
        self._tracker.close()
        self._watch.close()
