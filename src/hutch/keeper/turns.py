"""The queue of prompts, and the turn that is running.

At most one sent prompt is in flight, and only the lane's word that the agent took it makes it `running`.
"""

import asyncio
import traceback
from collections import deque

from msgspec.structs import replace

from hutch.keeper.ledger import Ledger
from hutch.lanes.base import Lane, Obstacle, Outcome
from hutch.model.errors import HutchError
from hutch.model.limits import QUEUED_PROMPTS
from hutch.model.records import Turn, TurnError

REMEMBERED = 16  # finished turns; clients find older ones in the journal
NO_AGENT_WAIT = 15.0  # how long queued prompts wait while nothing shows that an agent is there

_DEAF = ("running", "unknown")


class Turns:
    def __init__(self, ledger: Ledger, lane: Lane) -> None:
        self._ledger = ledger
        self._lane = lane
        self._turns: dict[int, Turn] = {}
        self._finished: deque[int] = deque()
        self._queue: deque[int] = deque()  # its head is the one in flight
        self._running: int | None = None
        self._delivery: asyncio.Task[None] | None = None
        self._giving_up: asyncio.TimerHandle | None = None
        self._holds = 0
        self.last_id = 0

    def get(self, turn_id: int) -> Turn | None:
        return self._turns.get(turn_id)

    def known(self, turn_id: int) -> Turn:
        """A turn that is unfinished, or has only just finished."""
        return self._turns[turn_id]

    @property
    def busy(self) -> bool:
        return bool(self._queue) or self._running is not None

    def _store(self, turn: Turn) -> None:
        self._turns[turn.id] = turn
        self._ledger.add_event("turn", turn=turn)
        if turn.finished:
            self._finished.append(turn.id)
            if len(self._finished) > REMEMBERED:
                # Later, so that the callers who wait for that turn have had it.
                asyncio.get_running_loop().call_later(1, self._turns.pop, self._finished.popleft(), None)

    def _add(self, origin: str, status: str, prompt: str | None) -> int:
        self.last_id += 1
        self._store(Turn(id=self.last_id, origin=origin, status=status, prompt=prompt))
        return self.last_id

    def _finish(self, turn_id: int, outcome: Outcome) -> None:
        fields = {name: getattr(outcome, name) for name in outcome.__struct_fields__}
        self._store(replace(self._turns[turn_id], **fields))

    def enqueue(self, prompt: str) -> int:
        if len(self._queue) >= QUEUED_PROMPTS:
            raise HutchError(
                "wrong_state",
                f"{QUEUED_PROMPTS} prompts are queued already",
                "wait for some, or drop them all with `hutch interrupt`",
            )
        self._queue.append(self._add("send", "queued", prompt))
        self._ledger.set_unseen(None)
        self.advance()
        return self._queue[-1]

    def obstacle(self, turn_id: int) -> Obstacle | None:
        """What a queued turn waits for. None if it is on its way in, or is no longer queued."""
        if turn_id not in self._queue:
            return None
        if self._running is not None and self._ledger.record.state != "blocked":
            return Obstacle(f"turn {self._running}")
        if turn_id != self._queue[0]:
            return Obstacle(f"turn {self._queue[0]}")
        return None if self._delivery else self._lane.obstacle()

    def advance(self) -> None:
        """Called whenever the way may have cleared."""
        if self._queue:
            self._ledger.wake()
            asyncio.get_running_loop().call_soon(self._deliver_next)

    def _deliver_next(self) -> None:
        deaf = bool(self._queue) and self._ledger.record.state in _DEAF
        if deaf and not self._giving_up:
            self._giving_up = asyncio.get_running_loop().call_later(NO_AGENT_WAIT, self._give_up)
        elif self._giving_up and not deaf:
            self._giving_up.cancel()
            self._giving_up = None
        free = not (self._holds or self._delivery) and self._running is None
        if self._queue and free and self._lane.obstacle() is None:
            self._delivery = asyncio.create_task(self._deliver(self._queue[0]))

    def _give_up(self) -> None:
        self._giving_up = None
        self.drop_queued(TurnError("protocol", "nothing shows that an agent is there to take the prompt"))

    async def _deliver(self, turn_id: int) -> None:
        try:
            outcome = await self._lane.deliver(self._turns[turn_id].prompt or "")
        except Exception as error:  # the queue must not wedge on a bug
            traceback.print_exc()
            outcome = Outcome("unknown", error=TurnError("protocol", f"the keeper failed: {error!r}"))
        finally:
            self._delivery = None
        if outcome and outcome.status != "queued" and turn_id in self._queue:
            self._queue.remove(turn_id)
            self._finish(turn_id, outcome)
        self._ledger.wake()
        self.advance()

    def taken(self) -> None:
        self.end(Outcome("unknown"))
        self._running = self._queue.popleft()
        self._store(replace(self._turns[self._running], status="running"))

    def begin(self, origin: str, prompt: str | None) -> None:
        self.end(Outcome("unknown"))
        self._running = self._add(origin, "running", prompt)
        self.advance()

    def prompted(self, origin: str, prompt: str) -> None:
        if self._running is not None:
            self._store(replace(self._turns[self._running], origin=origin, prompt=prompt))

    def end(self, outcome: Outcome) -> None:
        if self._running is not None:
            turn_id, self._running = self._running, None
            self._finish(turn_id, outcome)
            self._ledger.set_unseen(outcome.status if outcome.status in ("done", "failed") else None)
            self.advance()

    def drop_queued(self, error: TurnError | None = None) -> None:
        """All but the one in flight, whose fate only the lane knows."""
        while len(self._queue) > bool(self._delivery and not self._taken_already()):
            self._finish(self._queue.pop(), Outcome("undelivered", error=error))

    def _taken_already(self) -> bool:
        return self._running is not None and self._turns[self._running].origin == "send"

    async def interrupt(self) -> None:
        self._holds += 1
        try:
            self.drop_queued()
            if self._delivery:
                await asyncio.wait([self._delivery])
                self.drop_queued()
            await self._lane.interrupt()
        finally:
            self._holds -= 1
            self.advance()

    def hold(self) -> None:
        """No more prompts go in: the session is ending."""
        self._holds += 1

    async def close(self, stopped: bool) -> None:
        """The agent has ended."""
        error = TurnError("agent_exited", "the session was stopped" if stopped else "the agent exited")
        if self._delivery:
            await asyncio.wait([self._delivery])
        self.end(Outcome("interrupted" if stopped else "failed", error=error))
        self.drop_queued(error)
