"""A session's program on the pty lane: its terminal, the viewers of it, and its start and end."""

import contextlib
import os
import signal

from hutch.agents.card import Card
from hutch.agents.catalog import Catalog
from hutch.keeper import launch
from hutch.keeper.desk import Desk
from hutch.keeper.ledger import Ledger
from hutch.keeper.viewers import Viewers
from hutch.lanes.pty.console import Console
from hutch.lanes.pty.lane import PtyLane
from hutch.model.records import TurnError
from hutch.process.spawn import spawn
from hutch.process.tree import Tree
from hutch.terminal.keyboard import Key
from hutch.wire.methods import Start


class TerminalProgram:
    def __init__(
        self, spec: Start, card: Card | None, catalog: Catalog, ledger: Ledger, desk: Desk, tree: Tree
    ) -> None:
        self._spec, self._card, self._ledger, self._tree = spec, card, ledger, tree
        self.display = Console(spec.size, spec.cursor_row)
        self.viewers = Viewers(self.display, ledger)
        self.lane = PtyLane(self.display, desk, card, catalog)
        self.finished = tree.leader_exited
        self.failure: TurnError | None = None
        self.display.on_keys = self._on_keys

    def launch(self, environment: dict[str, str], conversation: str | None) -> None:
        spec = self._spec
        plan = launch.plan(spec, self._ledger.folder, self._card, environment, conversation)
        pid = spawn(plan.program, plan.argv, cwd=spec.cwd, env=environment, stdio=(self.display.slave,) * 3)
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
