"""Reads a hook's payload by a card's rules, and words the decision that a held hook prints."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from hutch.agents.card import Card, Hooks, Meaning
from hutch.agents.sight import find
from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.model.records import TurnError

_ID_LENGTH = 200


class Report(Struct, frozen=True, kw_only=True):
    event: str
    meaning: Meaning
    conversation: str | None = None
    turn: str | None = None
    prompt: str | None = None
    reply: str | None = None
    tool: str | None = None
    input: Any = None
    child: bool = False  # it is about a subagent
    pending: bool = False  # background work goes on, so this stop is not the end
    error: str | None = None


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def read(hooks: Hooks, payload: dict[str, Any]) -> Report:
    fields = hooks.fields

    def text(path: str, limit: int | None = None) -> str | None:
        value = dig(payload, path)
        if value is not None and not (isinstance(value, str) and len(value) <= (limit or len(value))):
            raise HutchError(
                "protocol", f"the report's {path} is not a text of the right size", "fix the hook"
            )
        return value

    event = text(fields.event, _ID_LENGTH)
    if event not in hooks.events:
        raise HutchError("protocol", f"the card has no hook event {event!r}", "add it to `hooks.events`")
    return Report(
        event=event,
        meaning=hooks.events[event],
        conversation=text(fields.conversation, _ID_LENGTH),
        turn=text(fields.turn, _ID_LENGTH),
        prompt=text(fields.prompt),
        reply=text(fields.reply),
        tool=text(fields.tool, _ID_LENGTH),
        input=dig(payload, fields.input),
        child=bool(dig(payload, fields.child)),
        pending=bool(dig(payload, fields.pending)),
        error=text(fields.error),
    )


def expand(template: str, values: Mapping[str, str]) -> str:
    """Fill in `{name}` for the given names, once: what is filled in is never expanded again."""
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)


def decision(hooks: Hooks, allowed: bool, message: str | None) -> str:
    template = (hooks.allow if allowed else hooks.deny) or ""
    return expand(template, {"message": codec.encode(message or "The user refused this.").decode()})


def turn_error(card: Card | None, message: str, kind: str | None = None) -> TurnError:
    """`kind` is the agent's own word for the failure."""
    rules = card.errors.items() if card else ()
    code = next((code for code, pattern in rules if find(pattern, f"{kind or ''}\n{message}")), "agent_error")
    return TurnError(code, message)
