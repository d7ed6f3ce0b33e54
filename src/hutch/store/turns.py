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
