"""One process for each turn. The prompt goes in by argument or standard input, and never through a shell."""

import codecs
import signal

from hutch.agents import messages
from hutch.agents.card import Card
from hutch.agents.protocols import Cli
from hutch.lanes.base import Outcome, Reporter
from hutch.lanes.structured.base import StructuredLane
from hutch.lanes.structured.reader import Reader
from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.model.limits import STOP_GRACE, SWEEP_GRACE
from hutch.model.records import TurnError
from hutch.process.pipes import Pipes
from hutch.process.tree import Tree
from hutch.wire.framing import LineReader


class CliLane(StructuredLane):
    def __init__(self, reporter: Reporter, card: Card | None, tree: Tree, rules: Cli) -> None:
        super().__init__(reporter, card, tree)
        self._rules = rules
        self._pipes: Pipes | None = None
        self._reader: Reader | None = None
        self._lines: LineReader | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._broken: TurnError | None = None
        self._in_prose = False  # a blank line is part of prose, and nothing between records

    def start(self) -> None:
        launch, rules = self.launch, self._rules
        self.locate(launch.argv, launch.environment)
        if launch.conversation and not (rules.resume or rules.resume_command):
            raise HutchError("wrong_state", "the card cannot resume a conversation", "give it `cli.resume`")
        self.reporter.describe(conversation=launch.conversation)
        self.set_ready()

    def _command(self, prompt: str) -> tuple[list[str], str]:
        """The arguments, and what goes to standard input."""
        rules, resumed = self._rules, self.conversation is not None
        start = rules.resume_command if resumed and rules.resume_command else self.launch.argv
        templates = [*start, *rules.resume * resumed, *rules.args]
        by_argument = any("{prompt}" in word or "{prompt_json}" in word for word in templates)
        stdin = rules.stdin if rules.stdin is not None else "" if by_argument else "{prompt}"
        values = {"prompt": prompt, "id": self.conversation or "", "cwd": self.launch.cwd}
        values["prompt_json"] = codec.encode(prompt).decode()
        values["prompt_escaped"] = values["prompt_json"][1:-1]
        values = rules.values | values
        return messages.fill(templates, values), messages.fill(stdin, values)

    async def deliver(self, prompt: str) -> Outcome | None:
        if self.closing or self.obstacle():
            return Outcome("queued")
        argv, stdin = self._command(prompt)
        if any("\0" in word for word in argv):
            return Outcome("undelivered", error=TurnError("protocol", "an argument cannot hold a NUL"))
        reading = self._rules.reading
        self._reader, self._lines = (Reader(self, reading), LineReader()) if reading else (None, None)
        self._decoder.reset()
        self._broken, self._in_prose = None, False
        pipes = Pipes(self._on_output, terminal=self._rules.stream == "pty")
        try:
            self.spawn(argv, pipes)
        except HutchError as error:
            return Outcome("undelivered", error=TurnError("agent_error", error.message))
        self._pipes = pipes
        pipes.write(stdin.encode(errors="surrogateescape"))
        pipes.end_input()  # Codex and opencode wait for its end, even with the prompt in an argument
        self.begin_turn(watch_silence=False)  # a process that is alive is at work, and many print at the end
        self.background(self._finish(pipes))
        return None

    def _on_output(self, data: bytes) -> None:
        self.heard()
        if self._reader is None:
            self.say(self._decoder.decode(data))
        elif self._lines:
            try:
                for line in self._lines.lines(data):
                    self._take(line)
            except HutchError as error:
                self._lines = None
                self._broken = TurnError("protocol", f"in the agent's output, {error.message}")
                self.tree.signal_group(signal.SIGKILL)

    def _take(self, line: bytes) -> None:
        try:
            message = codec.decode(line)
        except ValueError:
            message = None
        if self._reader and isinstance(message, dict):
            self._in_prose = False
            self._reader.take(message)
        elif self._rules.prose and (self._in_prose or line.strip()):
            self._in_prose = True
            self.say(line.decode(errors="replace") + "\n")
        elif line.strip():
            self.noise(line)

    async def _finish(self, pipes: Pipes) -> None:
        """The end of its output is not its exit, and its exit need not end its output."""
        await self.tree.leader_exited.wait()
        if self.closing:
            return
        await self.tree.end(signal.SIGINT, SWEEP_GRACE)
        if self.closing:
            return
        self._drain()
        self.reporter.describe(pid=None)
        self.event("raw", exit_status=self.tree.status)
        self.end_turn(self._outcome(self.tree.status or 0, pipes.complaint))

    def _drain(self) -> None:
        if self._pipes:
            self._pipes.close()
            self._pipes = None
            self.say(self._decoder.decode(b"", final=True))
            if self._lines and (rest := self._lines.take_rest()):
                self._take(rest)

    def _outcome(self, status: int, complaint: str) -> Outcome:
        """Neither the status nor the output can be trusted alone: each has said success for a failure."""
        said = self._reader.outcome if self._reader else None
        if self._broken:
            return Outcome("failed", error=self._broken)
        if self.cancelling and not (said and said.status == "done" and status == 0):
            return Outcome("interrupted")
        if said and said.status != "done":
            return said
        if status:
            how = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
            return Outcome(
                "failed", self.reply, self.error(f"the agent {how}: {complaint}".removesuffix(": "))
            )
        if said is None and self._rules.reading and self._rules.reading.done:
            return Outcome("unknown", self.reply, TurnError("protocol", "the agent exited with no result"))
        return Outcome("done", (self.reply or "").removesuffix("\n") or None)

    def cancel(self) -> None:
        async def end() -> None:
            await self.tree.end(signal.SIGINT, STOP_GRACE)

        self.background(end())

    def close(self) -> None:
        self._drain()
        if not self.running:  # the last turn's status is not the session's
            self.tree.status = 0
        super().close()
