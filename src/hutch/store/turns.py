"""A session's turns, as its journal has them."""

from collections.abc import Iterator

import msgspec

from hutch.model.records import Turn, TurnError
from hutch.store import journal
from hutch.store.folder import Folder


def history(folder: Folder) -> Iterator[tuple[Turn, str | None]]:
    """Each turn as it last stood, with its idempotency key; the most recently changed first."""
    seen = set()
    for event in journal.read_backwards(folder, "turn"):
        try:
            turn = msgspec.convert(event.get("turn"), Turn)
        except msgspec.ValidationError:
            continue
        if turn.id not in seen:
            seen.add(turn.id)
            yield turn, event.get("key")


def find(folder: Folder, turn_id: int | None) -> Turn | None:
    """The turn with this id, or the last."""
    turns = (turn for turn, _ in history(folder))
    if turn_id is None:
        return max(turns, key=lambda turn: turn.id, default=None)
    return next((turn for turn in turns if turn.id == turn_id), None)


def without_keeper(turn: Turn) -> Turn:
    """A queued prompt may have been on its way in, so even that one is not known to be undelivered."""
    if turn.finished:
        return turn
    error = TurnError("agent_exited", "the keeper died before the turn ended")
    return msgspec.structs.replace(turn, status="unknown", error=error)


def began(folder: Folder, turn_id: int) -> int:
    """The number of an event before this turn began to run, and not long before."""
    after, running = None, False
    for event in journal.read_backwards(folder, "turn"):
        turn = event.get("turn")
        if not isinstance(turn, dict):
            continue
        waiting = turn.get("status") == "queued"
        if turn.get("id") == turn_id:
            after, running = event["seq"] - 1, turn.get("status") == "running"
            if waiting:
                break
        elif after is not None and running and not waiting:  # turns run one at a time
            break
    return after or 0
