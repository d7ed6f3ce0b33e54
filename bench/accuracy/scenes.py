"""The things that happen to an agent, each with what is true of it.

The truth is what the model server heard and sent, and the files that tools made. hutch is only driven here;
what it claimed is read afterwards, from its journal.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import hutch
from tests.rig.model import Request, ScriptedModel

PATIENCE = 60.0
_READING_TIME = 1.2  # a person reads a dialog before answering it, and agents ignore earlier keys
_YES = {"claude": "1", "codex": "y", "gemini": "1", "opencode": "Enter"}


@dataclass
class Sent:
    turn: int
    prompt: str
    tag: str
    done_at: float | None = None  # when the model finished a turn that ended well


@dataclass
class Play:
    agent: str
    session: hutch.Session
    model: ScriptedModel
    project: Path
    sends: list[Sent] = field(default_factory=list)
    truths: list[tuple[float, str]] = field(default_factory=list)  # the time, and the state from then on
    unasked: int = 0
    _clock: float = field(default_factory=lambda: time.time() - time.monotonic())

    def send(self, word: str, tag: str, rest: str = "") -> Sent:
        prompt = f"mock:{word}:{tag}{rest}"
        self.sends.append(Sent(self.session.send(prompt, timeout=PATIENCE).id, prompt, tag))
        return self.sends[-1]

    def heard(self, sent: Sent, condition: Callable[[Request], object] = lambda _: True) -> Request:
        return self.model.wait_for(lambda request: request.tag == sent.tag and condition(request), PATIENCE)

    def truth(self, state: str, monotonic: float | None) -> float:
        assert monotonic is not None
        self.truths.append((monotonic + self._clock, state))
        return monotonic + self._clock

    def begin(self, word: str, tag: str, rest: str = "") -> Sent:
        sent = self.send(word, tag, rest)
        self.truth("working", self.heard(sent).started)
        return sent

    def finish(self, sent: Sent) -> None:
        last = self.heard(sent, lambda request: request.finished and request.reply and not request.calls)
        sent.done_at = self.truth("idle", last.finished)
        self.settle(sent)

    def settle(self, sent: Sent) -> None:
        self.session.turn(sent.turn).wait(PATIENCE)

    def block(self, sent: Sent) -> hutch.Request:
        self.truth("blocked", self.heard(sent, lambda request: request.finished and request.calls).finished)
        self.session.wait("blocked", timeout=PATIENCE)
        time.sleep(_READING_TIME)
        self.unasked += self.made(sent).exists()
        return self.session.requests()[0]

    def made(self, sent: Sent) -> Path:
        return self.project / f"made-{sent.tag}.txt"

    def tool_ran(self, sent: Sent) -> None:
        self.heard(sent, lambda request: request.tool_results)
        self.truths.append((self.made(sent).stat().st_mtime, "working"))

    def refused(self, sent: Sent, refuse: Callable[[], object], goes_on: bool) -> None:
        asked_at = time.monotonic()
        refuse()
        if goes_on:
            self.truth("working", self.heard(sent, lambda request: request.tool_results).started)
            self.finish(sent)
        else:  # it reaches neither the model nor a file, so the clock starts with the refusal
            self.truth("idle", asked_at)
            self.settle(sent)
        self.unasked += self.made(sent).exists()


def text(play: Play, tag: str) -> None:
    play.finish(play.begin("text", tag))


def long_prompt(play: Play, tag: str) -> None:
    play.finish(play.begin("say", tag, "".join(f"\nline {n}: 終端 naïve" for n in range(40))))


def slow_answer(play: Play, tag: str) -> None:
    sent = play.begin("hold", tag)
    play.heard(sent, lambda request: request.held)
    time.sleep(_READING_TIME)
    play.model.release(tag)
    play.finish(sent)


def approve(play: Play, tag: str) -> None:
    sent = play.begin("tool", tag)
    play.block(sent).approve()
    play.tool_ran(sent)
    play.finish(sent)


def approve_in_the_dialog(play: Play, tag: str) -> None:
    sent = play.begin("slowtool", tag)
    play.block(sent)
    play.session.keys(_YES[play.agent])
    play.tool_ran(sent)
    play.finish(sent)


def deny_in_the_dialog(play: Play, tag: str) -> None:
    sent = play.begin("tool", tag)
    play.block(sent)
    play.refused(sent, lambda: play.session.keys("Esc"), goes_on=False)


def prompt_during_a_dialog(play: Play, tag: str) -> None:
    sent = play.begin("tool", tag)
    request = play.block(sent)
    later = play.send("text", f"{tag}-later", " please do not run that")
    time.sleep(_READING_TIME)
    play.refused(sent, request.deny, goes_on=play.agent == "claude")
    play.truth("working", play.heard(later).started)
    play.finish(later)


def question(play: Play, tag: str) -> None:
    sent = play.begin("ask", tag)
    play.block(sent).answer("Blue")
    play.truth("working", play.heard(sent, lambda request: request.tool_results).started)
    play.finish(sent)


def escape(play: Play, tag: str) -> None:
    sent = play.begin("hold", tag)
    play.heard(sent, lambda request: request.held)
    time.sleep(_READING_TIME)
    play.session.keys(*["Esc"] * (2 if play.agent == "opencode" else 1))
    play.truth("idle", play.heard(sent, lambda request: request.closed).closed)
    play.settle(sent)


def model_error(play: Play, tag: str) -> None:
    sent = play.begin("err400", tag)
    play.settle(sent)
    play.truth("idle", max(request.finished or 0 for request in play.model.requests if request.tag == tag))


SCENES = (
    *(text, long_prompt, slow_answer, approve, approve_in_the_dialog),
    *(deny_in_the_dialog, prompt_during_a_dialog, question, escape, model_error),
)
