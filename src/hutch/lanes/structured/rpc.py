"""Any JSON-RPC agent whose calls a card declares, over its standard streams or a loopback WebSocket."""

import asyncio
import signal
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from hutch.agents import messages
from hutch.agents.card import Card
from hutch.agents.messages import dig
from hutch.agents.protocols import Asked, Call, Rpc
from hutch.lanes.base import ALLOW, DENY, Obstacle, Outcome, Question, Reporter
from hutch.lanes.structured.reader import Reader
from hutch.lanes.structured.server import TOOL_CALLS, Refused, ServerLane, Stdio
from hutch.model.build import VERSION
from hutch.model.kept import load
from hutch.model.records import Option, TurnError
from hutch.process.tree import Tree
from hutch.wire.peer import Message, RemoteError

if TYPE_CHECKING:
    from hutch.lanes.structured.websocket import WebSocket

ACKNOWLEDGEMENT_WAIT = 60.0
EARLY_MESSAGES = 10_000  # that come before the acknowledgement; past that the prompt is plainly taken


class RpcLane(ServerLane):
    class Kept(Struct):
        stdio: Stdio | None
        websocket: Any
        ended_turn: str | None

    def __init__(self, reporter: Reporter, card: Card | None, tree: Tree, rules: Rpc) -> None:
        super().__init__(reporter, card, tree)
        self._rules = rules
        self._reader = Reader(self, rules.reading)
        self._turn: str | None = None
        self._ended_turn: str | None = None
        self._early: list[Message] | None = None  # while a prompt waits for its acknowledgement
        self._taken = asyncio.Event()
        self._refusal: Outcome | None = None
        self._tools: dict[str, Any] = {}
        self._asked: dict[str, str | None] = {}
        self._withdrawn: str | None = None
        self._envelope: Message | None = None if rules.envelope else {}
        self._websocket: WebSocket | None = None

    def start(self) -> None:
        if self._rules.transport == "stdio":
            self.start_on_stdio(self._envelope)
        else:
            self._make_websocket().start_agent()
            self.live(greet=True)

    def _make_websocket(self) -> "WebSocket":
        from hutch.lanes.structured.websocket import WebSocket  # still before the commit

        self._websocket = WebSocket(self, self._rules, self._envelope)
        return self._websocket

    def holds_reload(self) -> Obstacle | None:
        cut = self._websocket and self._websocket.in_message
        return super().holds_reload() or (Obstacle("the rest of a message", passing=True) if cut else None)

    def keep_protocol(self) -> Kept:
        if self._websocket:
            return RpcLane.Kept(None, self._websocket.keep(), self._ended_turn)
        return RpcLane.Kept(self.keep_stdio(), None, self._ended_turn)

    def restore_protocol(self, plain: Any) -> None:
        kept = load(plain, RpcLane.Kept)
        self._ended_turn = kept.ended_turn
        if kept.stdio:
            self.start_on_stdio(self._envelope, kept.stdio)
        else:
            self._make_websocket().restore(kept.websocket)
            self.live(greet=False)

    def _params(self, call: Call, prompt: str = "") -> Any:
        values = self._rules.values | {"cwd": self.launch.cwd, "version": VERSION, "prompt": prompt}
        ids = {"id": self.conversation or "", "turn": self._turn or ""}
        return messages.fill({} if call.params is None else call.params, values | ids)

    async def handshake(self) -> None:
        rules = self._rules
        if self._websocket:
            await self._websocket.connect()
        if rules.initialize:
            await self.step("initialize", rules.initialize.method, self._params(rules.initialize))
        if rules.initialized:
            self.peer.notify(rules.initialized)
        step, call = ("resume", rules.resume) if self.conversation else ("open", rules.open)
        if call is None and self.conversation:
            raise Refused("unsupported", "the card has no call that resumes a conversation")
        result = await self.step(step, call.method, self._params(call)) if call else None
        conversation = dig(result, call.gives) if call and call.gives else self.conversation
        for path in call.or_gives if call else ():
            conversation = dig(result, path) if conversation is None else conversation
        if isinstance(conversation, str | int):
            self.set_conversation(str(conversation))
        elif call and call.gives:
            raise Refused("id", f"the result of {call.method} has no {call.gives}")

    async def deliver(self, prompt: str) -> Outcome | None:
        if self.closing or self.obstacle():
            return Outcome("queued")
        rules, self._turn, self._refusal = self._rules, None, None
        try:
            for call in rules.before_turn:
                await self.step("turn", call.method, self._params(call, prompt))
        except (Refused, RemoteError) as error:
            return Outcome("undelivered", error=TurnError("agent_error", str(error)))
        self._reader, self._early, self._tools = Reader(self, rules.reading), [], {}
        self._taken.clear()
        if rules.completion is None:  # its only reply is the turn's end
            self._take()
        on_reply = partial(self._on_reply, self._reader)
        self.peer.call(rules.prompt.method, self._params(rules.prompt, prompt), on_reply)
        try:
            async with asyncio.timeout(ACKNOWLEDGEMENT_WAIT):
                await self._taken.wait()
        except TimeoutError:  # it may yet run, and another prompt could not be told from it
            unsure = TurnError(
                "protocol", f"the agent did not acknowledge a prompt in {ACKNOWLEDGEMENT_WAIT:g} s"
            )
            self.abort(unsure, "turn")
            return Outcome("unknown", error=unsure)
        return self._refusal

    def _take(self) -> None:
        """What came before the acknowledgement belongs to the turn, its end included."""
        if (early := self._early) is not None:
            self._early = None
            self.begin_turn()
            self._taken.set()
            for message in early:
                self.message(message)

    def _on_reply(self, reader: Reader, result: Any, error: RemoteError | None) -> None:
        if reader is not self._reader:  # its turn has ended without it, and the next has been sent
            return
        if error and error.number is None:
            if self._early is not None:  # or it is running, and the keeper says how it ended
                self._refuse(Outcome("unknown", error=TurnError("agent_exited", "the agent exited")))
        elif error:
            self._refuse(self.refused_prompt(error))
        elif self._rules.completion is None:
            reader.take({"result": result}, last=True)
            self.end_turn(reader.outcome or self._plain_ending())
        elif (said := reader.ending({"result": result})) and said.status == "failed":
            self._refuse(said)  # no completion will follow
        else:
            turn = dig(result, self._rules.prompt.gives) if self._rules.prompt.gives else None
            self._turn = None if turn is None else str(turn)
            self._take()

    def _refuse(self, outcome: Outcome) -> None:
        if self._early is None:
            self.end_turn(outcome)
            return
        for message in self._early:
            self.event("raw", data=message)
        self._refusal, self._early = outcome, None
        self._taken.set()

    def _plain_ending(self) -> Outcome:
        """One with no status is also how the agent answers a cancel."""
        return Outcome("interrupted" if self.cancelling else "done")

    def cancel(self) -> None:
        if call := self._rules.cancel:
            self.peer.call(call.method, self._params(call), lambda result, error: None)
        else:
            self.tree.signal_group(signal.SIGINT)

    def hang_up(self) -> None:
        self.cancelling |= not (self.closing or self.failure)  # it is being stopped
        if call := self._rules.close:
            self.peer.call(call.method, self._params(call), lambda result, error: None)
        super().hang_up()

    def message(self, message: Message) -> None:
        rules = self._rules
        about = dig(message, rules.about) if rules.about else None
        if self._early is not None:
            self._early.append(message)
            # It may hold its acknowledgement back until it has its answer.
            if "id" in message or len(self._early) > EARLY_MESSAGES:
                self._take()
        elif "id" in message and message["method"] in rules.requests:
            self._request(message, rules.requests[message["method"]])
        elif "id" in message or (about is not None and str(about) != self.conversation):
            self.event("raw", data=message)
            self.peer.refuse(message)
        elif (number := messages.value(message, rules.withdrawn)) is not None:
            self._withdrawn = repr(number)
            self.withdraw(self._asked.get(repr(number)))
        else:
            self._notification(message)

    def _notification(self, message: Message) -> None:
        rules = self._rules
        completes = messages.meets(message, rules.completion)
        turn = dig(message, rules.completed_turn) if completes and rules.completed_turn else None
        # Until the acknowledgement gives this turn's id, only the last turn's is known to be another's.
        foreign = str(turn) != self._turn if self._turn else str(turn) == self._ended_turn
        if not self.running or (turn is not None and foreign):
            self.event("raw", data=message)
            return
        tool_input = self._reader.take(message, last=completes)
        if rules.tool_id and (tool := dig(message, rules.tool_id)) is not None:
            (self.tools_running.discard if tool_input is None else self.tools_running.add)(str(tool))
            if tool_input is not None:
                self._tools = dict([*self._tools.items(), (str(tool), tool_input)][-TOOL_CALLS:])
        if completes:
            self._ended_turn = None if turn is None else str(turn)
            unsure = Outcome("unknown", error=TurnError("protocol", "the card does not know this ending"))
            self.end_turn(self._reader.outcome or (unsure if rules.reading.done else self._plain_ending()))

    def _request(self, message: Message, rule: Asked) -> None:
        key = repr(message["id"])

        def answer(option: Option | None) -> None:
            self._asked.pop(key, None)
            if self._withdrawn != key:
                self.peer.send(id=message["id"], result=rule.allow if option == ALLOW else rule.reject)

        titles = (messages.text(dig(message, path)) for path in rule.title)
        known = self._tools.get(str(dig(message, rule.item))) if rule.item else None
        question = Question(
            kind="permission",
            title=next(filter(None, titles), rule.tool),
            tool=rule.tool,
            input=known or dig(message, rule.input),
            options=[ALLOW, DENY],
        )
        self._withdrawn = None
        if request_id := self.ask(question, answer):
            self._asked[key] = request_id
