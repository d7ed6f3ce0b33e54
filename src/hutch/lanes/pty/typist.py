"""Types a prompt, and knows when it must not: into a dialog, a menu, or after a person's draft.

The prompt is pasted; once the program has read it and drawn it, and still shows no dialog, Enter is pressed.
A blind second Enter could approve a command, so a prompt that is not seen to be taken is `undelivered`.
"""

import asyncio
import re

from msgspec import Struct

from hutch.agents.card import Input
from hutch.agents.sight import find
from hutch.lanes.base import Obstacle, Outcome
from hutch.lanes.pty.console import Console
from hutch.lanes.pty.tracker import Tracker
from hutch.lanes.pty.watch import Watch
from hutch.model.errors import HutchError
from hutch.model.records import TurnError
from hutch.terminal.keyboard import PASTE_END, PASTE_START, Key

TAKE_WAIT = 20.0  # for each of: reading the paste, drawing it, and taking it after Enter
COMMAND_WAIT = 1.5  # a slash command may do its work with no sign but the emptied box
ENTER_REST = 1.5  # of a still screen that has the prompt in its box, after Enter has been read and drawn
KEY_REST = 0.3  # after a person's key, whose effect is not on the screen yet
ECHO_PATIENCE = 5.0  # the same, while the program has drawn nothing at all since
SUBMIT_PATIENCE = 5.0  # for work to show after a person's Enter: the box empties well before that
BOX_ALLOWANCE = 3.0  # for the input box to be drawn; after that a menu is taken to be open
LINE_MODE_BYTES = 4095  # the kernel drops the rest of a longer line
_PROOF_EVERY = 0.3
_PASTE_MODE = 2004
_CLEAR_REPEATS = 10  # an agent takes many more keys at once for a paste
_DEFAULT = Input()


def check_prompt(prompt: str) -> str:
    prompt = prompt.replace("\r\n", "\n")
    if bad := re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", prompt):
        code = ord(bad[0])
        what = "a byte that is not UTF-8" if code > 0xFF else f"the control character U+{code:04X}"
        raise HutchError(
            "usage",
            f"the prompt has {what} at position {bad.start()}",
            "a prompt is text, with newlines and tabs; `hutch keys` presses keys",
        )
    return prompt


def pastes(prompt: str, rules: Input) -> bytes:
    """Small pastes back to back, where an agent would wrap or fold a large one."""
    prompt = " " * bool(find(rules.pad_before, prompt)) + prompt + " " * bool(find(rules.pad_after, prompt))
    pieces = re.findall(rf".{{1,{rules.paste_limit}}}\n?|\n", prompt) if rules.paste_limit else [prompt]
    return b"".join(PASTE_START + piece.encode() + PASTE_END for piece in pieces)


def _undelivered(message: str, code: str = "protocol") -> Outcome:
    return Outcome("undelivered", error=TurnError(code, message))


class Typist:
    class Kept(Struct):
        typed: int
        draft_is_ours: bool
        stuck: bool
        box_missing_since: float | None
        submitted: tuple[float, int] | None

    def __init__(self, console: Console, watch: Watch, tracker: Tracker) -> None:
        self._console = console
        self._watch = watch
        self._tracker = tracker
        self._typed = 0  # characters since the last Enter; all there is to go by without a card
        self._draft_is_ours = False  # nobody has typed since hutch did
        self._stuck = False  # an untaken prompt is in a program whose input hutch cannot see or clear
        self._box_missing_since: float | None = None
        self._submitted: tuple[float, int] | None = None  # when a person last did, and the turns until then
        self._delivering = False
        self._left = self._cut_short = False  # since the last delivery began

    @property
    def _rules(self) -> Input:
        return self._watch.card.input if self._watch.card else _DEFAULT

    @property
    def _gone(self) -> bool:
        return self._left or self._watch.closed

    def agent_left(self) -> None:
        """What the agent has not read would go to the shell, and the shell's next job is no proof."""
        self._left, self._tracker.expected = True, None
        if self._delivering:
            self._console.writer.discard()

    def saw_keys(self, pressed: list[tuple[Key, int]]) -> None:
        answering = self._watch.verdict.state == "blocked"
        for key, count in pressed:
            if key == "passive":
                continue
            self._cut_short |= key == "interrupt"  # it passes the prompt, and drops what is unwritten
            if key == "enter" and self._typed and self._watch.verdict.state == "idle":
                command = find(self._rules.command, self._watch.evidence.sight.draft or "")
                self._submitted = None if command else (self._watch.now(), self._tracker.count)
            if key in ("enter", "interrupt", "kill"):
                self._typed, self._stuck = 0, False
            elif key == "backspace":
                self._typed = max(self._typed - count, 0)
            elif key == "text" and not answering:
                self._typed += count
            if key in ("text", "other", "backspace"):
                self._draft_is_ours = False

    def obstacle(self) -> Obstacle | None:
        """Part of every step, so that there is another when a passing obstacle has passed."""
        watch = self._watch
        if obstacle := self._state_obstacle():
            self._box_missing_since = None
            return obstacle
        draft = watch.evidence.sight.draft
        if self._rules.box and draft is None:
            self._box_missing_since = self._box_missing_since or watch.now()
            passing = not watch.elapsed(self._box_missing_since, BOX_ALLOWANCE)
            return Obstacle("a menu or mode: the input box is not on the screen", passing)
        self._box_missing_since = None
        if (draft and not (self._draft_is_ours and self._rules.clear)) if self._rules.box else self._typed:
            return Obstacle("a draft in the agent's input box")
        unseen = self._typed and watch.output_at < watch.key_at
        if not watch.elapsed(watch.key_at, ECHO_PATIENCE if unseen else KEY_REST):
            return Obstacle("someone's typing", passing=True)
        at, turns = self._submitted or (0, None)
        if turns == self._tracker.count and not watch.elapsed(at, SUBMIT_PATIENCE):
            return Obstacle("someone's prompt", passing=True)
        if not self._console.writer.free:
            watch.step_at(watch.now() + KEY_REST)
            return Obstacle("someone's typing", passing=True)
        return None

    def _state_obstacle(self) -> Obstacle | None:
        evidence, state = self._watch.evidence, self._watch.verdict.state
        # After a refused key, Claude Code stays `blocked` with no dialog, and takes prompts.
        may_retry = evidence.status.kind == "auth" and evidence.sight.draft is not None
        if evidence.sight.dialog or (state == "blocked" and not may_retry):
            return Obstacle("a dialog", passing=state != "blocked")
        if state == "working" or self._tracker.running:
            return Obstacle("the agent's work")
        if state not in ("idle", "blocked"):
            return Obstacle(f"the agent, whose state is {state}", passing=True)
        return None

    async def deliver(self, prompt: str) -> Outcome | None:
        self._watch.look_afresh()
        if self._watch.closed or self.obstacle():
            return Outcome("queued")
        if self._stuck:
            return _undelivered(
                "an earlier prompt is still in the program's input; clear it with `hutch keys`"
            )
        if refusal := self._refusal(prompt):
            return _undelivered(refusal)
        self._delivering, self._left, self._cut_short = True, False, False
        try:
            return await self._submit(prompt)
        finally:
            self._delivering, self._tracker.expected = False, None

    async def _submit(self, prompt: str) -> Outcome | None:
        watch, writer = self._watch, self._console.writer
        with writer.exclusively(self):
            if problem := await self._type(prompt):
                if self._gone:
                    return _undelivered("the agent exited", "agent_exited")
                self._stuck = not (self._rules.box or self._cut_short)
                return _undelivered(problem)
            self._tracker.expected, entered_at = prompt, watch.now()
            writer.write(self, self._console.encode("Enter"))
            await writer.taken(KEY_REST)
        return await self._confirm(prompt, entered_at)

    def _refusal(self, prompt: str) -> str | None:
        if self._console.line_mode and len(prompt.encode()) > LINE_MODE_BYTES - len(PASTE_START + PASTE_END):
            return f"the program reads whole lines, and the terminal cuts one at {LINE_MODE_BYTES} bytes"
        if "\n" in prompt and (self._console.line_mode or not self._console.emulator.mode(_PASTE_MODE)):
            return "the program takes no pastes, so it would take each line for a prompt"
        return None

    async def _type(self, prompt: str) -> str | None:
        """Put the prompt in the box. Returns what is wrong if Enter must not follow."""
        watch, writer, rules = self._watch, self._console.writer, self._rules
        self._draft_is_ours = True  # before the first wait, in which a person may begin to type
        if not await self._clear():
            return "an earlier prompt could not be cleared from the input box"
        pasting = self._console.emulator.mode(_PASTE_MODE)
        if not writer.write(self, pastes(prompt, rules) if pasting else prompt.encode()):
            return "the agent is not reading its input"
        if not await writer.taken(TAKE_WAIT, lambda: self._gone):
            writer.discard()
            if pasting and not self._gone:  # or it would take the next prompt for the rest of this one
                writer.write(self, PASTE_END)
            return "the agent did not read the prompt"
        if rules.box:
            await watch.until(
                lambda: watch.evidence.sight.draft or self._cut_short or self._state_obstacle(), TAKE_WAIT
            )
        await self._until_drawn(rules.enter_delay)
        if find(rules.folded, watch.evidence.sight.draft or ""):  # it has put a space after its placeholder
            writer.write(self, self._console.encode("Backspace"))
            await self._until_drawn(rules.enter_delay)
        if self._cut_short:
            return "Ctrl-C was pressed while the prompt was being typed"
        if self._gone or (rules.box and not watch.evidence.sight.draft):
            return "the prompt did not appear in the input box"
        if obstacle := self._state_obstacle():
            return f"Enter was not pressed, because of {obstacle.reason}"
        return None

    async def _until_drawn(self, delay: float) -> None:
        """An Enter that follows text too closely is taken for part of it."""
        watch, deadline = self._watch, self._watch.now() + TAKE_WAIT
        while True:
            draft = watch.evidence.sight.draft
            await asyncio.sleep(delay)
            watch.look_afresh()
            steady = watch.evidence.sight.draft == draft and not self._console.writer.unread
            if steady or self._gone or watch.now() > deadline:
                return

    async def _clear(self) -> bool:
        """Take hutch's own text out of the box: an interrupted prompt comes back there."""
        watch, keys = self._watch, self._rules.clear
        deadline = watch.now() + TAKE_WAIT
        while watch.evidence.sight.draft:
            if watch.now() > deadline or self._gone or self._state_obstacle():
                return False
            self._console.writer.write(self, b"".join(self._console.encode(k) * _CLEAR_REPEATS for k in keys))
            await watch.until_sight_changes(KEY_REST)
        return True

    async def _enter_was_text(self, entered_at: float) -> bool:
        """A starved agent takes Enter for part of the paste, however long after it comes. It is known to
        have done so if it has read the key, redrawn, and come to rest with the prompt still in its box."""
        watch, writer = self._watch, self._console.writer
        if not await writer.taken(_PROOF_EVERY):
            return False
        watch.look_afresh()
        redrawn = watch.key_at < entered_at < watch.output_at < watch.now() - ENTER_REST
        waiting = self._tracker.expected is not None and watch.evidence.sight.draft and self._draft_is_ours
        return bool(redrawn and waiting and writer.free and not self._state_obstacle())

    async def _confirm(self, prompt: str, entered_at: float) -> Outcome | None:
        watch, tracker, rules = self._watch, self._tracker, self._rules

        def taken() -> bool:
            return tracker.expected is None and not self._left

        command = bool(find(rules.command, prompt))
        if command:
            await watch.until(lambda: taken() or not watch.evidence.sight.draft, TAKE_WAIT)
        again = False
        deadline = watch.now() + (COMMAND_WAIT if command else TAKE_WAIT)
        while not await watch.until(taken, _PROOF_EVERY) and watch.now() < deadline and not self._gone:
            tracker.look_for_proof()
            if not again and (again := await self._enter_was_text(entered_at)):
                self._console.writer.write(self, self._console.encode("Enter"))
        if taken():
            return None
        if self._gone:
            error = TurnError("agent_exited", "the agent exited before it was seen to take the prompt")
            return Outcome("unknown", error=None if command else error)
        if rules.box and not watch.evidence.sight.draft:
            error = TurnError("protocol", "the prompt left the input box, but the agent showed no work on it")
            return Outcome("unknown", error=None if command else error)
        # If it is frozen, its Enter must not submit the prompt after all when it wakes.
        self._console.writer.discard()
        self._stuck = not rules.box
        return _undelivered(f"the agent did not take the prompt within {TAKE_WAIT:g} s of Enter")
