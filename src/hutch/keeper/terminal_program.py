"""A session's program on the pty lane: its terminal, the viewers of it, and its start and end."""

import contextlib
import os
import signal
from typing import Any

from msgspec import Struct

from hutch.agents.card import Card
from hutch.agents.catalog import Catalog
from hutch.keeper import launch
from hutch.keeper.desk import Desk
from hutch.keeper.ledger import Ledger
from hutch.keeper.programs import Programs
from hutch.keeper.viewers import Viewers
from hutch.lanes.pty.console import Console, Typing
from hutch.lanes.pty.lane import PtyLane
from hutch.model.kept import load
from hutch.model.records import TurnError
from hutch.process.spawn import spawn
from hutch.process.tree import Tree
from hutch.terminal.keyboard import InputReader, Key
from hutch.wire.methods import Start
from hutch.wire.server import Server


class TerminalProgram:
    class Kept(Struct):
        console: Console.Kept
        keyboard: Typing
        viewers: Viewers.Kept
        lane: PtyLane.Kept

    def __init__(
        self,
        spec: Start,
        card: Card | None,
        catalog: Catalog,
        ledger: Ledger,
        desk: Desk,
        tree: Tree,
        plain: Any,
    ) -> None:
        """`plain` is what the last build kept, if this is a reload."""
        self._spec, self._card, self._ledger, self._tree = spec, card, ledger, tree
        console = load(plain["console"], Console.Kept) if plain else None
        self.display = Console(ledger.record.size, spec.cursor_row, console)
        self.keyboard = InputReader()  # of `hutch keys`
        self.viewers = Viewers(self.display, ledger)
        self._programs = Programs(spec, card, ledger)
        self.lane = PtyLane(self.display, desk, card, catalog, self._programs.private)
        self.finished = tree.leader_exited
        self.failure: TurnError | None = None
        self.display.on_keys = self._on_keys

    def keep(self) -> Kept:
        keyboard = self.display.keep_typing(self.keyboard)
        return TerminalProgram.Kept(self.display.keep(), keyboard, self.viewers.keep(), self.lane.keep())

    def restore(self, plain: Any, server: Server) -> None:
        kept = load(plain, TerminalProgram.Kept)
        self.display.restore_typing(kept.keyboard, self.keyboard)
        self.lane.restore(kept.lane)
        self.viewers.restore(kept.viewers, server.callers)

    def launch(self, environment: dict[str, str], conversation: str | None) -> None:
        spec, programs = self._spec, self._programs
        plan = launch.plan(spec, self._ledger.folder, self._card, environment, conversation, programs.private)
        program, argv, env = programs.locate(plan.argv, environment)
        pid = spawn(program, argv, cwd=spec.cwd, env=env, stdio=(self.display.slave,) * 3)
        self._tree.lead(pid)
        self._ledger.describe(pid=pid)
        self.lane.begin(pid, environment, plan.conversation)

    def _on_keys(self, pressed: list[tuple[Key, int]]) -> None:
        if any(key != "passive" for key, _ in pressed):
            self._ledger.set_unseen(None)
            self.lane.saw_keys(pressed)

    def resize(self, size: tuple[int, int]) -> None:
        self.viewers.resize(size)

    def hang_up(self, stopped: bool) -> int:
        """Returns the signal that asks it to end."""
        if stopped and (group := self.display.foreground) not in (None, self._ledger.record.pid):
            with contextlib.suppress(OSError):  # a shell's job, which a real hang-up would reach
                os.killpg(group or 0, signal.SIGHUP)
        return signal.SIGHUP

    def close(self) -> None:
        self.display.catch_up(batches=64)
        self.lane.close()
