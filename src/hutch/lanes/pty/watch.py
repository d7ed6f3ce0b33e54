"""Gathers the evidence about a program on a console, and keeps the verdict on it current."""

import asyncio
from collections.abc import Callable

from hutch.agents import sight
from hutch.agents.attention import NEVER, Evidence, judge
from hutch.agents.card import Card
from hutch.lanes.base import Reporter
from hutch.lanes.pty.console import Console
from hutch.model.status import Status

LOOK_EVERY = 0.04  # at most, while output flows; reading the screen costs about 0.2 ms
FRAME_PATIENCE = 0.5  # for a synchronised frame to end, before the screen is read half drawn
# Status reports are taken one by one up to this rate and burst. Past it only the latest counts.
REPORTS_A_SECOND, REPORT_BURST = 100, 300
_SYNC = 2026


class Watch:
    """Calls `on_step` after every change of evidence, and at each time that was asked for with `step_at`."""

    def __init__(self, console: Console, reporter: Reporter, card: Card | None) -> None:
        self._console = console
        self._reporter = reporter
        self._loop = asyncio.get_running_loop()
        self.now = self._loop.time
        self.evidence = Evidence(card=card, started=self.now())
        self.verdict = judge(self.evidence, self.now())
        self.output_at = NEVER
        self.closed = False
        self.on_step: Callable[[], None] = lambda: None
        self._looked_at = NEVER
        self._look: asyncio.TimerHandle | None = None
        self._step: asyncio.TimerHandle | None = None
        self._allowance, self._allowance_at = float(REPORT_BURST), self.now()
        self._skipped: tuple[Status, ...] | None = None
        self._stepped = asyncio.Event()
        console.on_output.append(self._on_output)

    @property
    def card(self) -> Card | None:
        return self.evidence.card

    def _on_output(self, _: bytes) -> None:
        emulator = self._console.emulator
        self.output_at = now = self.now()
        for records in emulator.take_statuses():
            self._allowance += (now - self._allowance_at) * REPORTS_A_SECOND
            self._allowance, self._allowance_at = min(self._allowance, REPORT_BURST), now
            self._skipped = records if self._allowance < 1 else None
            if self._skipped is None:
                self._allowance -= 1
                self.evidence.saw_statuses(records, self.now())
                self.step()
        for fault in emulator.take_status_faults():
            self._reporter.notice(f"a status report was discarded: {fault}")
        if self._look is None and (self.card or self._skipped is not None):
            self._look = self._loop.call_at(
                max(now, self._looked_at + LOOK_EVERY), self._look_when_drawn, now
            )

    def _look_when_drawn(self, since: float) -> None:
        if self._console.emulator.mode(_SYNC) and self.now() < since + FRAME_PATIENCE:
            self._look = self._loop.call_later(LOOK_EVERY / 4, self._look_when_drawn, since)
        else:
            self.look()

    def look(self) -> None:
        """Read the screen now."""
        if self._look:
            self._look.cancel()
        self._look, self._looked_at = None, self.now()
        evidence, emulator = self.evidence, self._console.emulator
        if self._skipped is not None:
            evidence.saw_statuses(self._skipped, self.now())
            self._skipped = None
        if self.card:
            reported = evidence.status.activity == "blocked"
            seen = sight.read(
                self.card,
                emulator.text(),
                emulator.solid_text,
                reported=reported,
                starting=not evidence.ready,
            )
            evidence.saw_screen(emulator.title, seen, self.now())
        self.step()

    def look_afresh(self) -> None:
        """Before a key that must not land in the wrong place: take in all that has been written."""
        self._console.catch_up()
        self.look()

    def step(self) -> None:
        if self.closed:
            return
        if self._step:
            self._step.cancel()
            self._step = None
        self.verdict = judge(self.evidence, self.now())
        self.evidence.ready |= self.verdict.state in ("idle", "working")
        self.step_at(self.verdict.until)
        self.on_step()
        self._stepped.set()

    def step_at(self, when: float | None) -> None:
        """Holds until the next step, so whoever still wants one asks again in each."""
        if when is not None and (self._step is None or when < self._step.when()):
            if self._step:
                self._step.cancel()
            self._step = self._loop.call_at(when + 0.001, self.step)

    def elapsed(self, since: float, seconds: float) -> bool:
        """Whether that time has passed. If not, there will be a step when it has."""
        if self.now() >= since + seconds:
            return True
        self.step_at(since + seconds)
        return False

    async def until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Whether the condition came to hold, before the time ran out or the program ended."""
        try:
            async with asyncio.timeout(timeout):
                while not (condition() or self.closed):
                    self._stepped.clear()
                    await self._stepped.wait()
        except TimeoutError:
            pass
        return bool(condition())

    def close(self) -> None:
        self.closed = True
        self._stepped.set()
