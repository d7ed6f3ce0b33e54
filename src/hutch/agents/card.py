"""The shape of a card. docs/cards.md explains each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Pattern = Annotated[str, Meta(title="pattern")]  # a regular expression; `^` and `$` match at each line
Seconds = Annotated[float, Meta(ge=0, le=60)]
Activity = Literal["idle", "working", "blocked", "done", "error"]
Meaning = Literal["start", "prompt", "tool", "ask", "stop", "fail", "interrupt"]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Answer(_Table, frozen=True, kw_only=True):
    """`move` is pressed until `until` is on the screen; then `keys`."""

    keys: list[str]
    move: str = "Down"
    until: Pattern | None = None


class Dialog(_Table, frozen=True, kw_only=True):
    """A dialog is the text from the last match of `start` to the bottom, if all of `when` are in it."""

    kind: Literal["permission", "question", "trust", "auth"]
    start: Pattern | None = None
    when: list[Pattern]
    only: Literal["reported", "starting"] | None = None
    title: Pattern | None = None
    allow: Answer | None = None
    reject: Answer | None = None
    choices: Pattern | None = None  # with the groups `key` and `label`


class Input(_Table, frozen=True, kw_only=True):
    box: Pattern | None = None  # with the group `draft`
    placeholder: Pattern | None = None
    clear: list[str] = []
    interrupt: tuple[str, ...] = ("Esc",)
    paste_limit: Annotated[int, Meta(ge=1)] | None = None
    enter_delay: Seconds = 0.2
    command: Pattern | None = None
    pad_before: Pattern | None = None
    pad_after: Pattern | None = None


class Fields(_Table, frozen=True, kw_only=True):
    """Where a hook's payload keeps each thing, as dotted paths."""

    event: str = "hook_event_name"
    conversation: str = "session_id"
    turn: str = "prompt_id"
    prompt: str = "prompt"
    reply: str = "last_assistant_message"
    tool: str = "tool_name"
    input: str = "tool_input"
    child: str = "agent_id"
    pending: str = "background_tasks"
    error: str = "error"


class Hooks(_Table, frozen=True, kw_only=True):
    args: list[str] = []
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    events: dict[str, Meaning]
    fields: Fields = Fields()
    allow: str | None = None  # what a held `ask` hook prints; without these, none is held
    deny: str | None = None
    never_hold: list[str] = []


class Card(_Table, frozen=True, kw_only=True):
    name: str
    label: str = ""
    version: str | None = None
    programs: list[str] = []
    markers: list[str] = []
    idle_ends_turn_as: Literal["interrupted", "unknown"] = "unknown"
    own_prompt: Pattern | None = None
    title: dict[Activity, Pattern] = {}
    screen: dict[Activity, Pattern] = {}
    errors: dict[Literal["rate_limit", "auth"], Pattern] = {}
    volatile: Pattern | None = None
    dialogs: dict[str, Dialog] = {}
    input: Input = Input()
    hooks: Hooks | None = None
