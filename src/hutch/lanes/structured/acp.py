"""The Agent Client Protocol, version 1.

No file or terminal capability is offered: no agent needs one, and `fs` breaks Gemini CLI's new files.
"""

import asyncio
from typing import Any, Literal

import msgspec

from hutch.agents import messages
from hutch.agents.card import Card
from hutch.agents.messages import dig
from hutch.agents.protocols import Acp
from hutch.lanes.base import Outcome, Question, Reporter
from hutch.lanes.structured.server import TOOL_CALLS, Refused, ServerLane, Stdio
from hutch.model.build import VERSION
from hutch.model.kept import load
from hutch.model.records import Option, TurnError, Usage
from hutch.process.tree import Tree
from hutch.wire.peer import Message, RemoteError

PROTOCOL = 1
_AUTH_REQUIRED = -32000
# Without `notices`, Codex sends its warnings as the assistant's text.
_HELLO = {
    "protocolVersion": PROTOCOL,
    "clientCapabilities": {"session": {"notices": {}}},
    "clientInfo": {"name": "hutch", "version": VERSION},
}
_OLDER_SETTERS = {"mode": ("session/set_mode", "modeId"), "model": ("session/set_model", "modelId")}
_KINDS = ("allow_once", "allow_always", "reject_once", "reject_always")
_REFUSE = Option("hutch-refuse", "Refuse", "reject_once")  # where the agent offers no way to say no once
_RETRY = Option("retry", "I have logged in: try again", "choice")


class _Text(msgspec.Struct, gc=False):
    text: str


class _TextUpdate(msgspec.Struct, gc=False, rename="camel"):
    session_update: Literal["agent_message_chunk"]
    content: _Text


class _TextParams(msgspec.Struct, gc=False, rename="camel"):
    session_id: str
    update: _TextUpdate


class _Chunk(msgspec.Struct, gc=False):
    """Nearly all that an agent sends. Decoding it as such costs a quarter of the general path."""

    method: Literal["session/update"]
    params: _TextParams


_decode_chunk = msgspec.json.Decoder(_Chunk).decode


def _tables(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class AcpLane(ServerLane):
    class Kept(msgspec.Struct):
        link: Stdio
        hello: Any

    def __init__(self, reporter: Reporter, card: Card | None, tree: Tree, rules: Acp) -> None:
        super().__init__(reporter, card, tree)
        self._rules = rules
        self._hello: Any = None
        self._replaying = self._failed = False
        self._tools: dict[str, dict[str, Any]] = {}
        self._announced: set[str] = set()
        self._asked: dict[str, str | None] = {}  # our request ids, by the agent's

    def start(self) -> None:
        self.start_on_stdio()

    def keep_protocol(self) -> Kept:
        return AcpLane.Kept(self.keep_stdio(), self._hello)

    def restore_protocol(self, plain: Any) -> None:
        kept = load(plain, AcpLane.Kept)
        self._hello = kept.hello
        self.start_on_stdio(kept=kept.link)

    async def handshake(self) -> None:
        self._hello = await self.step("initialize", "initialize", _HELLO)
        if (version := dig(self._hello, "protocolVersion")) != PROTOCOL:
            raise Refused("version", f"the agent speaks ACP {version!r:.40}, and hutch speaks {PROTOCOL}")
        method, problem = self._rules.auth_method, ""
        while True:
            try:
                opened = await self._open_conversation()
                break
            except RemoteError as error:
                if error.number != _AUTH_REQUIRED:
                    raise
                problem, method = await self._log_in(method, problem or str(error)), None
        for name, value in self._rules.settings.items():
            await self._set(name, value, _tables(dig(opened, "configOptions")))

    async def _open_conversation(self) -> Any:
        params = {"cwd": self.launch.cwd, "mcpServers": self._rules.mcp_servers}
        if self.launch.conversation is None:
            opened = await self.step("open", "session/new", params, _AUTH_REQUIRED)
            if not isinstance(conversation := dig(opened, "sessionId"), str):
                raise Refused("id", "the agent's new session has no id")
            self.set_conversation(conversation)
            return opened
        can = dig(self._hello, "agentCapabilities")
        offered = ["session/resume"] * (dig(can, "sessionCapabilities.resume") is not None)
        offered += ["session/load"] * bool(dig(can, "loadSession"))
        if not offered:
            raise Refused("unsupported", "the agent can neither resume nor load a conversation")
        self._replaying = True  # the journal has the conversation already, and a replay is lossy
        try:
            method = offered[-1 if self._rules.prefer_load else 0]
            opened = await self.step(
                "resume", method, params | {"sessionId": self.conversation}, _AUTH_REQUIRED
            )
        finally:
            self._replaying = False
        self.set_conversation(self.launch.conversation)
        return opened

    async def _log_in(self, method: str | None, problem: str) -> str:
        """Ask how, unless the card says. Returns what went wrong, if anything did."""
        if method is None:
            # A `terminal` method means running the agent by hand, and is never passed to `authenticate`.
            offered = [m for m in _tables(dig(self._hello, "authMethods")) if m.get("type") != "terminal"]
            options = [Option(str(m.get("id")), str(m.get("name") or m.get("id")), "choice") for m in offered]
            chosen: asyncio.Future[Option | None] = self.loop.create_future()
            details = {"methods": dig(self._hello, "authMethods")}
            question = Question(kind="auth", title=problem, input=details, options=[*options, _RETRY])
            self.ask(question, lambda option: None if chosen.done() else chosen.set_result(option))
            if (option := await chosen) in (None, _RETRY):
                return ""
            method = option.id if option else None
        try:
            await self.peer.ask("authenticate", {"methodId": method})  # it may wait for a person in a browser
        except RemoteError as error:
            if error.number is None:
                raise
            return f"the login failed: {error}"
        return ""

    async def _set(self, name: str, value: str, options: list[dict[str, Any]]) -> None:
        """A setting that is refused ends the start: the mode may be the one that makes the agent ask."""
        about = {"sessionId": self.conversation}
        if option := next((each for each in options if name in (each.get("id"), each.get("category"))), None):
            params = about | {"configId": option.get("id"), "value": value}
            await self.step("settings", "session/set_config_option", params)
        elif name in _OLDER_SETTERS:
            method, key = _OLDER_SETTERS[name]
            await self.step("settings", method, about | {key: value})
        else:
            raise Refused("settings", f"the agent has no setting {name!r}")

    async def deliver(self, prompt: str) -> Outcome | None:
        """Version 1 has no acknowledgement, so a prompt counts as taken once it has been sent."""
        if self.closing or self.obstacle():
            return Outcome("queued")
        self._failed = False
        self.begin_turn()
        params = {"sessionId": self.conversation, "prompt": [{"type": "text", "text": prompt}]}
        self.peer.call("session/prompt", params, self._on_result)
        return None

    def _on_result(self, result: Any, error: RemoteError | None) -> None:
        if error and error.number is None:
            return  # the keeper says how it ended
        for tool_id in list(self._tools):
            self._announce(tool_id)
        self._tools.clear()
        self._announced.clear()
        if error and error.number == _AUTH_REQUIRED:
            if _tables(dig(self._hello, "authMethods")):
                self.ready = False  # it is not idle until the login has been answered
                self.background(self._offer_login(str(error)))
            self.end_turn(Outcome("failed", error=TurnError("auth", str(error))))
        elif error:
            self.end_turn(self.refused_prompt(error))
        else:
            self.event("raw", method="session/prompt", result=result)
            self.count(_usage(dig(result, "usage")))
            self.end_turn(self._outcome(dig(result, "stopReason")))

    async def _offer_login(self, problem: str) -> None:
        try:
            while problem := await self._log_in(None, problem):
                pass
        except RemoteError:
            return  # it has exited
        self.set_ready()

    def _outcome(self, reason: object) -> Outcome:
        if reason == "cancelled":
            return Outcome("interrupted")
        if self._failed:
            return Outcome("failed", error=self.error((self.reply or "the agent reported a failure").strip()))
        if reason == "end_turn":
            return Outcome("done")
        if reason in ("refusal", "max_tokens", "max_turn_requests"):
            return Outcome("failed", self.reply, TurnError("agent_error", f"the agent stopped: {reason}"))
        return Outcome("unknown", self.reply, TurnError("protocol", f"the stop reason is {reason!r:.80}"))

    def cancel(self) -> None:
        self.peer.notify("session/cancel", {"sessionId": self.conversation})

    def receive(self, lines: list[bytes]) -> None:
        for line in lines:
            try:
                params = _decode_chunk(line).params
            except (msgspec.DecodeError, ValueError, RecursionError):
                params = None
            if params and params.session_id == self.conversation and not self._replaying:
                self.say(params.update.content.text)
            else:
                self.peer.receive(line)

    def message(self, message: Message) -> None:
        method, params = message["method"], message.get("params")
        if not isinstance(params, dict):
            params = {}
        if method == "session/update" and isinstance(update := params.get("update"), dict):
            if self.conversation not in (None, params.get("sessionId")):  # a subagent's
                self.event("raw", method=method, params=params)
            elif not self._replaying:
                self._update(update)
        elif method == "session/request_permission" and "id" in message:
            self._permission(message["id"], params)
        elif method == "$/cancel_request":
            self.withdraw(self._asked.get(repr(params.get("requestId"))))
        else:
            self.event("raw", method=method, params=message.get("params"))
            self.peer.refuse(message)

    def _update(self, update: dict[str, Any]) -> None:
        kind, content = update.get("sessionUpdate"), update.get("content")
        text = content.get("text") if isinstance(content, dict) else None
        if kind == "agent_message_chunk" and isinstance(text, str):
            self.say(text)
            return
        if kind in ("tool_call", "tool_call_update"):
            self._note_tool(update)
            return
        self._failed |= messages.meets(update, self._rules.failed)
        self.event("raw", method="session/update", update=update)
        cost = messages.number(dig(update, "cost.amount"))
        if kind == "usage_update" and cost is not None and dig(update, "cost.currency") == "USD":
            self.count(Usage(cost_usd=cost), totals=["cost_usd"])

    def _note_tool(self, update: dict[str, Any]) -> dict[str, Any]:
        tool_id = str(update.get("toolCallId"))
        if tool_id not in self._tools:
            self.end_message()
            if len(self._tools) >= TOOL_CALLS:
                self._announced.discard(oldest := next(iter(self._tools)))
                self.tools_running.discard(oldest)
                del self._tools[oldest]
        call = self._tools[tool_id] = self._tools.get(tool_id, {}) | {k: v for k, v in update.items() if v}
        over = call.get("status") in ("completed", "failed")
        (self.tools_running.discard if over else self.tools_running.add)(tool_id)
        # Claude Code's adapter starts a call with no input, and fills it in later.
        if over or call.get("rawInput") or call.get("status") == "in_progress":
            self._announce(tool_id)
        return call

    def _announce(self, tool_id: str) -> None:
        if tool_id not in self._announced:
            self._announced.add(tool_id)
            call = self._tools[tool_id]
            self.tool(_tool_name(call), _tool_input(call), raw=call)

    def _permission(self, number: Any, params: dict[str, Any]) -> None:
        asked = params.get("toolCall")
        call = self._note_tool(asked) if isinstance(asked, dict) else {}
        options = [
            Option(str(each.get("optionId")), str(each.get("name")), kind if kind in _KINDS else "choice")
            for each in _tables(params.get("options"))
            for kind in [str(each.get("kind"))]
        ]
        options += [_REFUSE] * all(option.kind != "reject_once" for option in options)

        def answer(option: Option | None) -> None:
            self._asked.pop(repr(number), None)
            chosen = option and option != _REFUSE and {"outcome": "selected", "optionId": option.id}
            self.peer.send(id=number, result={"outcome": chosen or {"outcome": "cancelled"}})

        self.event("raw", method="session/request_permission", params=params)
        title = str(call.get("title") or "the agent asks for permission")
        question = Question(
            kind="permission", title=title, tool=_tool_name(call), input=_tool_input(call), options=options
        )
        if request_id := self.ask(question, answer):
            self._asked[repr(number)] = request_id


def _tool_name(call: dict[str, Any]) -> str | None:
    return messages.text(call.get("name") or call.get("kind"))


def _tool_input(call: dict[str, Any]) -> Any:
    """Gemini CLI gives no input; its command is the title, and an edit is in the content."""
    described = {key: call[key] for key in ("title", "content", "locations") if key in call}
    diffs = [part for part in _tables(call.get("content")) if part.get("type") == "diff"]
    if isinstance(raw := call.get("rawInput"), dict) and diffs:
        return raw | {"diffs": diffs}
    return raw or described or None


def _usage(usage: Any) -> Usage:
    """Agents differ on whether `inputTokens` has the cached ones in it. The total tells."""
    fresh = messages.count(usage, ["inputTokens"])
    output = messages.count(usage, ["outputTokens"])
    cached = messages.count(usage, ["cachedReadTokens", "cachedWriteTokens"]) or 0
    total = messages.count(usage, ["totalTokens"])
    apart = fresh is not None and (total is None or total >= fresh + cached + (output or 0))
    return Usage(fresh and fresh + cached * apart, messages.count(usage, ["cachedReadTokens"]), output)
