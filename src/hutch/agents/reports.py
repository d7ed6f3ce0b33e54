"""Reads a hook's payload by a card's rules, and words the decision that a held hook prints."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from hutch.agents.card import Hooks, Meaning
from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.model.records import Usage
from hutch.model.text import shorten

# A tool's input goes into the journal, and into the record that every listing reads.
INPUT_LENGTH = 256 * 1024
_INPUT_DEPTH = 32  # what only just decodes here would not, once it is inside a record
_INPUT_FIELDS = 64
_ID_LENGTH = 200
_CURE = "compare the hook's payload with the card's `hooks` table"


class Report(Struct, frozen=True, kw_only=True):
    event: str
    meaning: Meaning
    conversation: str | None = None
    transcript: str | None = None
    turn: str | None = None
    prompt: str | None = None
    reply: str | None = None
    tool: str | None = None
    input: Any = None
    is_question: bool = False
    question: str | None = None
    choices: list[str] = []
    child: bool = False  # it is about a subagent
    pending: bool = False  # background work goes on, so this stop is not the end
    error: str | None = None
    retry_at: float | None = None  # in seconds since 1970
    usage: Usage | None = None


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path, or None. A number indexes a list, and `*` maps over it."""
    keys = path.split(".")
    for position, key in enumerate(keys):
        if isinstance(value, list) and key == "*":
            rest = ".".join(keys[position + 1 :])
            return [found for item in value if (found := dig(item, rest) if rest else item) is not None]
        if isinstance(value, list) and key.isdecimal():
            value = value[int(key)] if int(key) < len(value) else None
        elif key == "*":  # where one text stands in place of a list of parts
            return value if isinstance(value, str) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def read(hooks: Hooks, payload: dict[str, Any]) -> Report:
    paths = msgspec.structs.asdict(hooks.fields)
    found = {name: value for name, path in paths.items() if (value := dig(payload, path)) is not None}
    event = found.get("event")
    if not isinstance(event, str) or event not in hooks.events:
        raise HutchError("protocol", f"the card has no hook event {event!r:.80}", _CURE)
    is_question = found.get("tool") in hooks.question_tools
    if not is_question:  # the input of any other tool may have those fields too
        found = {name: value for name, value in found.items() if name not in ("question", "choices")}
    flags = {"child": bool(found.get("child")), "pending": bool(found.get("pending"))}
    try:
        report = msgspec.convert(found | flags | {"meaning": hooks.events[event]}, Report)
    except msgspec.ValidationError as error:
        raise HutchError("protocol", f"the report of {event} is malformed: {error}", _CURE) from None
    # It becomes an argument of the agent, and part of a file name.
    if report.conversation and not is_id(report.conversation):
        raise HutchError("protocol", f"{report.conversation!r:.80} is no conversation id", _CURE)
    return msgspec.structs.replace(report, is_question=is_question, input=bounded(report.input))


def bounded(value: Any) -> Any:
    """A tool's input, on any lane. Each field is shortened alone, so that a diff cannot hide its path."""
    value = _pruned(value, _INPUT_DEPTH)
    if len(whole := _as_text(value)) <= INPUT_LENGTH:
        return value
    if not isinstance(value, dict) or len(value) > _INPUT_FIELDS or sum(map(len, value)) > INPUT_LENGTH // 8:
        return shorten(whole, INPUT_LENGTH)
    share = INPUT_LENGTH // len(value)
    return {
        key: item if len(text := _as_text(item)) <= share else shorten(text, share)
        for key, item in value.items()
    }


def _pruned(value: Any, depth: int) -> Any:
    if not isinstance(value, dict | list):
        return value
    if not depth:
        return "... [shortened: nested too deeply]"
    if isinstance(value, list):
        return [_pruned(item, depth - 1) for item in value]
    return {key: _pruned(item, depth - 1) for key, item in value.items()}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else codec.encode(value).decode()


def is_id(text: object) -> bool:
    return isinstance(text, str) and len(text) <= _ID_LENGTH and bool(re.fullmatch(r"\w[\w.:@+-]*", text))


def expand(template: str, values: Mapping[str, str]) -> str:
    """Fill in `{name}` for the given names, once: what is filled in is never expanded again."""
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)


def decision(hooks: Hooks, allowed: bool, message: str | None) -> str:
    template = (hooks.allow if allowed else hooks.deny) or ""
    return expand(template, {"message": codec.encode(message or "The user refused this.").decode()})
