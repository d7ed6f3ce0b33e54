"""The shape of a card. docs/cards.md explains each key."""

from typing import Annotated, Literal

from msgspec import Meta

from hutch.agents.protocols import Acp, Cli, Line, Pattern, Rpc, Table, Where

# The catalog checks each value by its title. In a pattern, `^` and `$` match at every line.
BoxPattern = Annotated[str, Meta(title="pattern draft")]
ChoicePattern = Annotated[str, Meta(title="pattern key label")]
KeyName = Annotated[str, Meta(title="key")]
Place = Annotated[str, Meta(title="place")]
Seconds = Annotated[float, Meta(ge=0, le=60)]

Activity = Literal["idle", "working", "blocked", "done", "error"]
Meaning = Literal["start", "prompt", "tool", "ask", "retry", "stop", "fail", "interrupt"]


class Answer(Table, frozen=True, kw_only=True):
    """`move` is pressed until `until` is on the screen; then `keys`."""

    keys: list[KeyName]
    move: KeyName = "Down"
    until: Pattern | None = None
    untouched: bool = False  # the keys are right only while nobody has moved the selection


class Dialog(Table, frozen=True, kw_only=True):
    """A dialog is the text from the last match of `start` to the bottom, if all of `when` are in it."""

    kind: Literal["permission", "question", "trust", "auth"]
    start: Pattern | None = None
    when: list[Pattern]
    unless: Pattern | None = None
    only: Literal["reported", "starting"] | None = None
    title: Pattern | None = None
    allow: Answer | None = None
    reject: Answer | None = None
    submit: Answer | None = None
    choices: ChoicePattern | None = None


class Input(Table, frozen=True, kw_only=True):
    box: BoxPattern | None = None
    unless: Pattern | None = None
    edge: Pattern | None = None
    has_cursor: bool = False
    placeholder: Pattern | None = None
    clear: list[KeyName] = []
    interrupt: tuple[KeyName, ...] = ("Esc",)
    paste_limit: Annotated[int, Meta(ge=1, le=10**6)] | None = None
    folded: Pattern | None = None
    enter_delay: Seconds = 0.2
    greeting: Pattern | None = None
    warm_up: Seconds = 0
    command: Pattern | None = None
    pad_before: Pattern | None = None
    pad_after: Pattern | None = None


class Fields(Table, frozen=True, kw_only=True):
    """Where a hook's payload keeps each thing, as dotted paths."""

    event: str = "hook_event_name"
    conversation: str = "session_id"
    transcript: str = "transcript_path"
    turn: str = "prompt_id"
    prompt: str = "prompt"
    reply: str = "last_assistant_message"
    tool: str = "tool_name"
    input: str = "tool_input"
    question: str = "tool_input.questions.0.question"
    choices: str = "tool_input.questions.0.options.*.label"
    child: str = "agent_id"
    pending: str = "background_tasks"
    error: str = "error"
    retry_at: str = "retry_at"
    usage: str = "usage"


class Hooks(Table, frozen=True, kw_only=True):
    args: list[str] = []
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    events: dict[str, Meaning]
    fields: Fields = Fields()
    allow: str | None = None  # what a held `ask` hook prints; without it, none is held
    deny: str | None = None
    hold_children: bool = False
    question_tools: list[str] = []
    first: Literal["start", "prompt"] = "start"
    cure: str = "check that the agent's settings do not switch hooks off"


class UsageLine(Table, frozen=True, kw_only=True):
    """Each figure is the sum of its paths. Of lines with one `id`, the last counts."""

    where: Where = {}
    id: str
    input: list[str] = []
    cached_input: list[str] = []
    output: list[str] = []


class Transcript(Table, frozen=True, kw_only=True):
    root: str
    root_variable: str | None = None
    files: str  # a glob under the root, with `{id}`, or `{short_id}` for its first eight characters
    time: str = "timestamp"
    conversation: Line
    prompt: Line
    reply: Line
    usage: UsageLine | None = None
    total_cost: Line | None = None
    quota: dict[str, str] = {}


class Launch(Table, frozen=True, kw_only=True):
    args: list[str] = []
    new_conversation: list[str] = []  # with `{id}`; left out if the user's arguments choose one
    resume: list[str] = []
    keep_variables: list[str] = []
    # How to read the user's arguments. An unlisted flag takes one value.
    switches: list[str] = []
    lists: list[str] = []
    chooses_conversation: list[str] = []
    once: list[str] = []
    keeps_words: bool = False


class Install(Table, frozen=True, kw_only=True):
    """Pinned packages of one kind: the agent's first, then any adapter."""

    npm: list[str] = []
    pypi: list[str] = []

    def __post_init__(self) -> None:
        if bool(self.npm) == bool(self.pypi):
            raise ValueError("give either `npm` or `pypi`")


class Sandbox(Table, frozen=True, kw_only=True):
    """What a sandbox has of the user's home."""

    read_only: list[Place] = []
    copied: list[Place] = []
    writable: list[Place] = []


class Card(Table, frozen=True, kw_only=True):
    name: str = ""
    label: str = ""
    version: str | None = None
    programs: list[str] = []
    markers: list[str] = []
    launch: Launch = Launch()
    idle_ends_turn_as: Literal["interrupted", "done", "unknown"] = "unknown"
    own_prompt: Pattern | None = None
    suspended: Pattern | None = None
    title: dict[Activity, Pattern] = {}
    screen: dict[Activity, Pattern] = {}
    endings: dict[Literal["failed", "interrupted", "done"], Pattern] = {}
    errors: dict[Literal["rate_limit", "auth"], Pattern] = {}
    retry_at: Pattern | None = None
    volatile: Pattern | None = None
    dialogs: dict[str, Dialog] = {}
    input: Input = Input()
    install: Install | None = None
    sandbox: Sandbox = Sandbox()
    hooks: Hooks | None = None
    transcript: Transcript | None = None
    acp: Acp | None = None
    rpc: Rpc | None = None
    cli: Cli | None = None

    @property
    def lanes(self) -> list[str]:
        others = [lane for lane in ("acp", "rpc", "cli") if getattr(self, lane)]
        reads_terminal = self.title or self.screen or self.dialogs or self.input.box or self.hooks
        return ["pty"] * bool(reads_terminal or not others) + others
