"""What the lanes with no terminal share: the state, the running turn's text and usage, and open requests."""

import asyncio
import time
import traceback
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from hutch.agents import failures
from hutch.agents.card import Card
from hutch.agents.messages import bounded
from hutch.lanes.base import Obstacle, Outcome, Question, Reporter
from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.model.kept import gather, scatter
from hutch.model.limits import KIB, MIB, REPLY_CHARACTERS
from hutch.model.records import Option, TurnError, Usage
from hutch.model.text import shorten
from hutch.process.pipes import Pipes
from hutch.process.spawn import spawn
from hutch.process.tree import Tree

SILENCE = 60.0  # of a turn with no tool running and no request open; then the state is `unknown`
CANCEL_WAIT = 10.0
OPEN_REQUESTS = 64  # past that the agent's further requests are refused
NOISE_BYTES = 4096  # of a line that is no message, in the journal
_ERROR_LENGTH = 2000
_NAME_LENGTH = 16 * KIB  # of a request's title, tool and labels, each of which may quote a whole command
_REPLY_BYTES = 48 * MIB  # as JSON: a turn must fit one line of the wire, with its prompt

Answer = Callable[[Option | None], None]  # None: the turn is over, and nobody will answer


class Launch(Struct, kw_only=True):
    argv: list[str]
    cwd: str
    environment: dict[str, str]
    folder: str  # the session's own
    conversation: str | None  # the one to bring back
    usage: Usage  # of that conversation so far


class Idle(Struct):
    """A lane between turns, as it is kept across a reload. `protocol` is the subclass's part."""

    launch: Launch
    conversation: str | None
    totals: Usage
    ready: bool
    protocol: Any


def _shortened(question: Question) -> Question:
    """An open request is part of the record, which every listing reads."""
    return replace(
        question,
        title=shorten(question.title, _NAME_LENGTH),
        tool=question.tool and shorten(question.tool, _NAME_LENGTH),
        input=bounded(question.input),
        options=[replace(each, label=shorten(each.label, _NAME_LENGTH)) for each in question.options],
    )


class StructuredLane:
    """A subclass speaks the protocol: it starts the agent, sends a prompt, and cancels a turn."""

    # The keeper's: from a command and its variables to the file to execute, and those two as they are to be.
    locate: Callable[[list[str], Mapping[str, str]], tuple[str, list[str], dict[str, str]]]

    def __init__(self, reporter: Reporter, card: Card | None, tree: Tree) -> None:
        self.reporter, self.card, self.tree = reporter, card, tree
        self.loop = asyncio.get_running_loop()
        self.finished = asyncio.Event()  # the session is over, by no `stop`
        self.failure: TurnError | None = None  # why, if hutch ended it
        self.conversation: str | None = None
        self.running = self.cancelling = self.closing = False
        self.tools_running: set[str] = set()
        self.ready = False
        self._over = asyncio.Event()
        self._requests: dict[str, Answer] = {}
        self._unsaid: list[str] = []
        self._reply: list[str] = []
        self._reply_length = 0
        self._new_message = False
        self._usage = self._totals = Usage()
        self._heard_at = 0.0
        self._silent = False
        self._silence: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        raise NotImplementedError

    async def deliver(self, prompt: str) -> Outcome | None:
        raise NotImplementedError

    def cancel(self) -> None:
        raise NotImplementedError

    def keep_protocol(self) -> Struct | None:
        return None

    def restore_protocol(self, plain: Any) -> None:
        """Take over the agent that `start` started."""

    def hang_up(self) -> None:
        """The session is ending; its processes are signalled next."""
        self.closing = True

    def close(self) -> None:
        """Its processes have ended."""
        self._flush_text()
        self._over.set()
        for task in self._tasks:
            task.cancel()

    def begin(self, launch: Launch) -> None:
        self.launch, self.conversation, self._totals = launch, launch.conversation, launch.usage
        self.reporter.describe(agent=(self.card and self.card.name) or None)
        self.start()
        self.publish()

    def holds_reload(self) -> Obstacle | None:
        if self.running:
            return Obstacle("the end of its turn")
        if self._requests:
            return Obstacle("the answer to its request")
        return None if self.ready and not self.failure else Obstacle("its agent to be ready")

    def keep(self) -> Idle:
        self._flush_text()
        return gather(Idle, self, protocol=self.keep_protocol())

    def restore(self, kept: Idle) -> None:
        self.launch = kept.launch
        scatter(kept, self, but=("protocol",))
        self.restore_protocol(kept.protocol)

    def spawn(self, argv: list[str], pipes: Pipes, extra: Mapping[str, str] | None = None) -> None:
        env, cwd = self.launch.environment | dict(extra or {}), self.launch.cwd
        try:
            program, argv, env = self.locate(argv, env)
            pid = spawn(program, argv, cwd=cwd, env=env, stdio=pipes.theirs)
        except HutchError:
            pipes.started()
            pipes.close()
            raise
        pipes.started()
        self.tree.lead(pid)
        self.reporter.describe(pid=pid)

    def background(self, work: Coroutine[Any, Any, None], name: str | None = None) -> None:
        async def guarded() -> None:
            try:
                await work
            except Exception as error:  # better an end that says why than a session that hangs
                traceback.print_exc()
                self.abort(TurnError("protocol", f"the keeper failed: {error!r}"), "internal")

        self._tasks.add(task := asyncio.create_task(guarded(), name=name))
        task.add_done_callback(self._tasks.discard)

    def abort(self, error: TurnError, step: str) -> None:
        """The agent cannot be spoken to any more. `step` is what was being done."""
        if not (self.closing or self.failure):
            self.failure = error
            self.reporter.add_event("notice", message=error.message, failed=step)
            self.finished.set()

    def set_conversation(self, conversation: str) -> None:
        self.conversation = conversation
        self.reporter.describe(conversation=conversation)

    def set_ready(self) -> None:
        self.ready = True
        self.publish()

    @property
    def state(self) -> str:
        if self._requests:
            return "blocked"
        if self.running:
            return "unknown" if self._silent else "working"
        return "idle" if self.ready else "starting"

    def publish(self) -> None:
        self.reporter.set_state(self.state, "protocol" if self.state != "starting" else "process")
        self.reporter.way_changed()

    def heard(self) -> None:
        self._heard_at = self.loop.time()
        if self._silent and not self.cancelling:
            self._silent = False
            self._watch_silence()
            self.publish()

    def _watch_silence(self) -> None:
        now = self.loop.time()
        if self._requests or self.tools_running:
            self._heard_at = now
        if now < self._heard_at + SILENCE:
            self._silence = self.loop.call_at(self._heard_at + SILENCE, self._watch_silence)
        else:
            self._fall_silent(f"the agent has said nothing for {SILENCE:g} s; its turn is still open")

    def _fall_silent(self, message: str) -> None:
        self._silent = True
        self.reporter.notice(message)
        self.publish()

    def begin_turn(self, watch_silence: bool = True) -> None:
        self.running, self._heard_at = True, self.loop.time()
        self._reply, self._reply_length, self._usage = [], 0, Usage()
        self._over.clear()
        if watch_silence:
            self._watch_silence()
        self.reporter.prompt_taken()
        self.publish()

    def say(self, text: str) -> None:
        """The pieces of one read become one event, which keeps a flood of small ones cheap."""
        if not self._unsaid:
            self.loop.call_soon(self._flush_text)
        self._unsaid.append(text)

    def _flush_text(self) -> None:
        text, self._unsaid = "".join(self._unsaid), []
        if not text:
            return
        for start in range(0, len(text), MIB):
            self.reporter.add_event("text", text=text[start : start + MIB])
        if self._new_message:
            self._reply, self._reply_length, self._new_message = [], 0, False
        if self._reply_length <= REPLY_CHARACTERS:
            self._reply.append(text)
        self._reply_length += len(text)

    def end_message(self) -> None:
        """As on a terminal, the reply is the last message: what came before a tool call is not part of it."""
        self._flush_text()
        self._new_message = True

    @property
    def reply(self) -> str | None:
        self._flush_text()
        text = "".join(self._reply)[:REPLY_CHARACTERS]
        while len(text) > MIB and len(codec.encode(text)) > _REPLY_BYTES:
            text = text[: len(text) // 2]
        missing = self._reply_length - len(text)
        return f"{text}... [shortened: {missing} more characters]" if missing else text or None

    def event(self, kind: str, **fields: Any) -> None:
        self._flush_text()
        self.reporter.add_event(kind, **fields)

    def tool(self, name: str | None, given: Any, **more: Any) -> None:
        self.event("tool", tool=name, input=bounded(given), **more)

    def noise(self, line: bytes, _number: int = 0) -> None:
        self.event("raw", line=line[:NOISE_BYTES].decode(errors="replace"))

    def count(self, usage: Usage, totals: Sequence[str] = ()) -> None:
        """The figures named in `totals` run from the conversation's start, so only their growth is new."""
        figures, before = asdict(usage), asdict(self._totals)
        for name in totals:
            if (figure := figures[name]) is not None:
                grown = figure >= (before[name] or 0)  # or the agent has begun to count afresh
                figures[name], before[name] = round(figure - (before[name] or 0) * grown, 9), figure
        self._totals, new = Usage(**before), Usage(**figures)
        self._usage = self._usage.plus(new)
        self.reporter.add_usage(new)

    def error(self, message: str, kind: str | None = None) -> TurnError:
        return failures.classify(self.card, shorten(message, _ERROR_LENGTH), time.time(), kind)

    def end_turn(self, outcome: Outcome) -> None:
        if not self.running:
            return
        reply = self.reply if outcome.status == "done" and outcome.reply is None else outcome.reply
        self._flush_text()
        self.running = self.cancelling = self._silent = False
        self.tools_running.clear()
        if self._silence:
            self._silence.cancel()
        self._drop_requests()
        self.reporter.turn_ended(replace(outcome, reply=reply, usage=self._usage))
        self._over.set()
        self.publish()

    def ask(self, question: Question, answer: Answer) -> str | None:
        if len(self._requests) >= OPEN_REQUESTS or self.cancelling:
            answer(None)
            return None
        self._flush_text()
        request_id = self.reporter.request_opened(_shortened(question))
        self._requests[request_id] = answer
        self.publish()
        return request_id

    def withdraw(self, request_id: str | None, option: Option | None = None) -> None:
        if answer := self._requests.pop(request_id or "", None):
            self.reporter.request_closed(request_id or "")
            self._heard_at = self.loop.time()
            answer(option)
            self.publish()

    def _drop_requests(self) -> None:
        requests, self._requests = self._requests, {}
        for request_id, answer in requests.items():
            self.reporter.request_closed(request_id)
            answer(None)

    def refresh(self) -> None:
        """There is nothing to look at: the agent says when anything changes."""

    def check_prompt(self, prompt: str) -> str:
        if any("\ud800" <= character <= "\udfff" for character in prompt * (not prompt.isascii())):
            raise HutchError("usage", "the prompt has a byte that is not UTF-8", "convert it with iconv")
        return prompt

    def obstacle(self) -> Obstacle | None:
        if self._requests:
            return Obstacle("a request")
        if self.running:
            return Obstacle("the agent's work")
        return None if self.ready and not self.failure else Obstacle("the agent's start", passing=True)

    async def settle(self, request_id: str, option: Option, message: str | None) -> bool:
        if request_id not in self._requests:
            raise HutchError("wrong_state", f"the agent has withdrawn {request_id}", "see `hutch inbox`")
        self.reporter.request_answered(request_id, option, message)
        self.withdraw(request_id, option)
        return False

    async def interrupt(self) -> None:
        if not self.running:
            return
        self.cancelling = True
        self.cancel()
        self._drop_requests()
        self.publish()
        try:
            async with asyncio.timeout(CANCEL_WAIT):
                await self._over.wait()
        except TimeoutError:
            message = f"the agent has not ended its turn, {CANCEL_WAIT:g} s after it was told to"
            self._fall_silent(message)
            raise HutchError("not_confirmed", message, "`hutch stop` ends it") from None

    def explain(self) -> list[str]:
        quiet = f"; it last spoke {self.loop.time() - self._heard_at:.0f} s ago" * self.running
        reasons = {
            "starting": "the agent has not opened its conversation yet",
            "blocked": "the agent waits for an answer",
            "idle": "no turn is open",
        }
        return [f"{self.state}, by protocol: {reasons.get(self.state, 'a turn is open')}{quiet}"]
