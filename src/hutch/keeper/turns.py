"""The queue of prompts, and the turn that is running.

At most one sent prompt is in flight, and only the lane's word that the agent took it makes it `running`.
"""

import asyncio
import contextlib
import traceback
from collections import deque
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import asdict, replace

from hutch.keeper.ledger import Ledger
from hutch.lanes.base import Lane, Obstacle, Outcome
from hutch.model.errors import HutchError
from hutch.model.kept import gather, scatter
from hutch.model.limits import KEYS, QUEUED_PROMPTS
from hutch.model.records import Turn, TurnError
from hutch.store import files
from hutch.store import turns as stored_turns

REMEMBERED = 16  # finished turns; older ones are read from the journal
NO_AGENT_WAIT = 15.0  # how long queued prompts wait while nothing shows that an agent is there

_DEAF = ("running", "unknown")


class Turns:
    class Kept(Struct):
        """It is handed over only while no prompt is in flight."""

        turns: dict[int, Turn]
        finished: list[int]
        queue: list[int]
        running: int | None
        verdict: TurnError | None
        keys: dict[str, int]
        key_of: dict[int, str]

    def __init__(self, ledger: Ledger, lane: Lane) -> None:
        self._ledger = ledger
        self._lane = lane
        self._turns: dict[int, Turn] = {}
        self._finished: deque[int] = deque()
        self._queue: deque[int] = deque()
        self._in_flight: int | None = None  # the head of the queue, while the lane delivers it
        self._running: int | None = None
        self._delivery: asyncio.Task[None] | None = None
        self._giving_up: asyncio.TimerHandle | None = None
        self._holds = 0
        self._verdict: TurnError | None = None  # the running turn fails with this, however it ends
        self._keys: dict[str, int] = {}
        self._key_of: dict[int, str] = {}  # of the turns that are not finished

    def keep(self) -> Kept:
        return gather(Turns.Kept, self, finished=list(self._finished), queue=list(self._queue))

    def restore(self, kept: Kept) -> None:
        scatter(kept, self, but=("finished", "queue"))
        self._finished, self._queue = deque(kept.finished), deque(kept.queue)
        self.advance()

    def read_history(self) -> list[int]:
        """A resumed session goes on with its numbers and keys. Closes and returns the turns left open."""
        stored, unfinished, keys = self._ledger.stored, list[Turn](), list[tuple[str, int]]()
        for turn, key in stored_turns.history(self._ledger.folder):
            stored.last_turn = max(stored.last_turn, turn.id)
            unfinished += [turn] * (not turn.finished)
            keys += [(key, turn.id)] if key and len(keys) < KEYS else []
        self._keys = dict(reversed(keys))
        self._key_of = {turn_id: key for key, turn_id in keys if any(t.id == turn_id for t in unfinished)}
        for turn in reversed(unfinished):
            self._store(stored_turns.without_keeper(turn))
        return sorted(turn.id for turn in unfinished)

    @property
    def last_id(self) -> int:
        return self._ledger.stored.last_turn

    @property
    def last_ended(self) -> int | None:
        """Of those that have run."""
        ran = (each for each in reversed(self._finished) if self._turns[each].status != "undelivered")
        return next(ran, None)

    def get(self, turn_id: int) -> Turn | None:
        known = turn_id in self._turns or not 0 < turn_id <= self.last_id
        return self._turns.get(turn_id) if known else stored_turns.find(self._ledger.folder, turn_id)

    def is_queued(self, turn_id: int) -> bool:
        return turn_id in self._queue

    def is_open(self, turn_id: int) -> bool:
        return turn_id == self._running or turn_id in self._queue

    def with_key(self, key: str | None) -> int | None:
        return None if key is None else self._keys.get(key)

    @property
    def running(self) -> bool:
        return self._running is not None

    @property
    def busy(self) -> bool:
        return bool(self._queue) or self.running

    @property
    def stalled(self) -> bool:
        """Whether the queue waits for something that only a person can clear."""
        obstacle = self.waiting_for()
        return bool(obstacle and not (obstacle.passing or self.running))

    def _store(self, turn: Turn) -> None:
        self._turns[turn.id] = turn
        key = self._key_of.get(turn.id)
        self._ledger.add_event("turn", turn=turn, **({"key": key} if key else {}))
        if turn.finished:
            self._key_of.pop(turn.id, None)
            self._finished.append(turn.id)
            if len(self._finished) > REMEMBERED:
                del self._turns[self._finished.popleft()]

    def _add(self, origin: str, status: str, prompt: str | None, key: str | None = None) -> int:
        self._ledger.stored.last_turn += 1
        if key is not None:
            self._keys[key], self._key_of[self.last_id] = self.last_id, key
            if len(self._keys) > KEYS:
                del self._keys[next(iter(self._keys))]
        self._store(Turn(id=self.last_id, origin=origin, status=status, prompt=prompt))
        return self.last_id

    def _add_durably(self, prompt: str, key: str | None) -> int:
        """A turn that only memory holds dies with its keeper, whose successor would reuse its id and key."""
        with files.reporting("record the prompt, so it was not sent"):
            self._ledger.write_events()  # so that trying again and again adds no turns
            turn_id = self._add("send", "queued", prompt, key)
            try:
                self._ledger.write_events()
            except OSError:
                self._keys.pop(self._key_of.pop(turn_id, ""), None)
                error = TurnError("protocol", "the disk refused to record the prompt")
                self._finish(turn_id, Outcome("undelivered", error=error))
                raise
        return turn_id

    def _finish(self, turn_id: int, outcome: Outcome) -> None:
        self._store(replace(self._turns[turn_id], **asdict(outcome)))

    def enqueue(self, prompt: str, key: str | None = None, *, first: bool = False) -> int:
        if len(self._queue) >= QUEUED_PROMPTS and not first:
            raise HutchError(
                "wrong_state",
                f"{QUEUED_PROMPTS} prompts are queued already",
                "wait for some, or drop them all with `hutch interrupt`",
            )
        turn_id = self._add("send", "queued", prompt) if first else self._add_durably(prompt, key)
        self._queue.insert(self._in_flight is not None if first else len(self._queue), turn_id)
        self._ledger.set_unseen(None)
        self.advance()
        return turn_id

    def obstacle(self, turn_id: int) -> Obstacle | None:
        """What a queued turn waits for. None if it is on its way in, or is no longer queued."""
        if turn_id not in self._queue:
            return None
        if self._running is not None and self._ledger.record.state != "blocked":
            return Obstacle(f"turn {self._running}")
        if turn_id != self._queue[0]:
            return Obstacle(f"turn {self._queue[0]}")
        return None if self._delivery else self._lane.obstacle()

    def waiting_for(self) -> Obstacle | None:
        return self.obstacle(self._queue[0]) if self._queue else None

    def advance(self) -> None:
        """Called whenever the way may have cleared."""
        if self._queue:
            self._ledger.wake()
            asyncio.get_running_loop().call_soon(self._deliver_next)

    def _deliver_next(self) -> None:
        deaf = bool(self._queue) and not self.running and self._ledger.record.state in _DEAF
        if deaf and not self._giving_up:
            self._giving_up = asyncio.get_running_loop().call_later(NO_AGENT_WAIT, self._give_up)
        elif self._giving_up and not deaf:
            self._giving_up.cancel()
            self._giving_up = None
        free = not (self._holds or self._delivery) and self._running is None
        if self._queue and free and self._lane.obstacle() is None:
            self._in_flight = self._queue[0]
            self._delivery = asyncio.create_task(self._deliver(self._in_flight))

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
            self._delivery = self._in_flight = None
        if outcome and outcome.status != "queued" and turn_id in self._queue:
            self._queue.remove(turn_id)
            self._finish(turn_id, outcome)
        self._ledger.wake()
        self.advance()

    def taken(self) -> None:
        self.end(Outcome("unknown"))
        self._running, self._in_flight = self._queue.popleft(), None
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
            if self._verdict and outcome.status != "failed":
                outcome = replace(outcome, status="failed", error=self._verdict)
            self._verdict = None
            self._finish(turn_id, outcome)
            self._ledger.set_unseen(outcome.status if outcome.status in ("done", "failed") else None)
            self.advance()

    def drop_queued(self, error: TurnError | None = None) -> None:
        """All but the one in flight, whose fate only the lane knows."""
        for turn_id in [each for each in self._queue if each != self._in_flight]:
            self._queue.remove(turn_id)
            self._finish(turn_id, Outcome("undelivered", error=error))

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """No prompt goes in within the block."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self.advance()

    async def interrupt(self) -> None:
        with self.held():
            self.drop_queued()
            if self._delivery:
                await asyncio.wait([self._delivery])
                self.drop_queued()
            await self._lane.interrupt()

    async def fail(self, error: TurnError) -> None:
        """End the running turn as failed. Queued ones keep their places."""
        if self.running:
            self._verdict = error
            with self.held():
                await self._lane.interrupt()

    def agent_gone(self, stopped: bool, cause: TurnError | None = None) -> None:
        error = cause or TurnError(
            "agent_exited", "the session was stopped" if stopped else "the agent exited"
        )
        self.end(Outcome("interrupted" if stopped else "failed", error=error))
        self.drop_queued(error)

    async def close(self, stopped: bool, cause: TurnError | None) -> None:
        if self._delivery:
            await asyncio.wait([self._delivery])
        self.agent_gone(stopped, cause)
