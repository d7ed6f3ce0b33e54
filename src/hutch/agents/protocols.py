"""The tables of a card for the lanes that have no terminal. docs/cards.md explains each key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Pattern = Annotated[str, Meta(title="pattern")]
Where = dict[str, str | bool]  # a dotted path and its value; true is any value, and false is none


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Line(Table, frozen=True, kw_only=True):
    """The JSON lines that `where` describes, and the path to what is wanted of them."""

    where: Where = {}
    value: str
    final: Where = {}


class ToolLine(Table, frozen=True, kw_only=True):
    where: Where
    name: str
    input: str


class CountLine(Table, frozen=True, kw_only=True):
    """Each figure is the sum of its paths. Those named in `totals` count from the conversation's start."""

    where: Where = {}
    input: list[str] = []
    cached_input: list[str] = []
    output: list[str] = []
    cost_usd: list[str] = []
    totals: list[Literal["input", "cached_input", "output", "cost_usd"]] = []


class Reading(Table, frozen=True, kw_only=True):
    """What an agent's JSON messages mean."""

    conversation: Line | None = None
    text: Line | None = None  # a piece of a message
    message: Line | None = None  # a whole one
    tools: list[ToolLine] = []
    usage: CountLine | None = None
    done: Where | None = None
    interrupted: Where | None = None
    failed: Line | None = None
    error_kind: str | None = None


class Program(Table, frozen=True, kw_only=True):
    command: list[str] = []  # without one, the user's own command line is run
    env: dict[str, str] = {}
    tested: bool = True


class Acp(Program, frozen=True, kw_only=True):
    settings: dict[str, str] = {}  # by category, such as `mode` and `model`, or by option id
    flags: dict[str, str] = {}  # the user's flags that stand for settings
    failed: Where | None = None  # an update that says so, where the turn's result does not
    aliases: dict[str, str] = {}  # values that the agent's flags and its settings name differently
    takes_arguments: bool = True
    prefer_load: bool = False
    auth_method: str | None = None
    mcp_servers: list[dict[str, Any]] = []


class Call(Table, frozen=True, kw_only=True):
    method: str
    params: Any = None
    gives: str | None = None  # the path, in the result, to the conversation's or the turn's id
    or_gives: list[str] = []  # further paths to the conversation's


class Asked(Table, frozen=True, kw_only=True):
    """A request of the agent's, and the results that answer it."""

    tool: str
    title: list[str] = []
    input: str = "params"
    item: str | None = None  # the path to the id of a tool call whose input is what is being allowed
    allow: Any
    reject: Any


class Rpc(Program, frozen=True, kw_only=True):
    transport: Literal["stdio", "websocket"] = "stdio"
    websocket_args: list[str] = []
    announces: Pattern = r"ws://\S+"
    envelope: bool = True
    initialize: Call | None = None
    initialized: str | None = None
    open: Call | None = None
    resume: Call | None = None
    before_turn: list[Call] = []
    prompt: Call
    cancel: Call | None = None
    close: Call | None = None
    completion: Where | None = None  # the notification that ends a turn; without one, the prompt's reply does
    completed_turn: str | None = None
    about: str | None = None  # the path to the conversation that a notification is about
    tool_id: str | None = None
    withdrawn: Line | None = None
    requests: dict[str, Asked] = {}
    values: dict[str, str] = {}  # further placeholders
    reading: Reading = Reading()


class Cli(Program, frozen=True, kw_only=True):
    args: list[str] = []  # after the user's
    resume: list[str] = []
    resume_command: list[str] = []
    stdin: str | None = None  # the default is the prompt, unless an argument has it
    stream: Literal["pipe", "pty"] = "pipe"
    reading: Reading | None = None  # without it, the output is plain text
    prose: bool = False  # with `reading`, a line that is not JSON is text, and not noise
    values: dict[str, str] = {}  # further placeholders
