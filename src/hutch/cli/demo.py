"""demo."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import click

import hutch.agents
from hutch.client.attach import has_terminal
from hutch.client.session import Session, sessions
from hutch.client.start import run
from hutch.model.errors import HutchError

_AGENT = [sys.executable, "-I", os.path.join(os.path.dirname(hutch.agents.__file__), "scripted.py")]
_PROMPTS = {"docs": "tidy the README", "tests": "fix the failing test", "refactor": "a slow refactoring"}
_PATIENCE = 60.0

_INTRODUCTION = """\
Three sessions of a scripted agent are running. It has no model, needs no account and touches no file.
They live in a temporary home, apart from your own sessions, and are removed when the demo ends.
"""
_THINGS_TO_TRY = """
Type hutch commands here, with or without the word `hutch`. Some to try:

  ls                             who needs you
  inbox                          what `tests` wants to run
  approve tests                  allow it without attaching
  send docs "one more" --wait    give a prompt, and get the reply
  attach refactor                join it; Ctrl-\\ detaches
  interrupt refactor             end its turn
  quit                           clean up and leave
"""


@contextlib.contextmanager
def _stage() -> Iterator[dict[str, Session]]:
    """Three sessions in a home of their own: one done, one blocked and one at work."""
    with tempfile.TemporaryDirectory(prefix="hutch-demo-") as directory:
        os.environ["HUTCH_HOME"] = f"{directory}/home"
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        try:
            staged = {
                name: run(_AGENT, name=name, cwd=directory, agent="scripted", prompt=prompt)
                for name, prompt in _PROMPTS.items()
            }
            staged["docs"].wait(timeout=_PATIENCE)
            staged["tests"].wait(timeout=_PATIENCE)
            staged["refactor"].wait("working", timeout=_PATIENCE)
            yield staged
        finally:
            for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
            for session in sessions():
                session.stop()


def _hutch(*words: str) -> int:
    sys.stdout.flush()
    with subprocess.Popen([sys.executable, "-P", "-m", "hutch", *words]) as command:
        while True:
            with contextlib.suppress(KeyboardInterrupt) if has_terminal() else contextlib.nullcontext():
                return command.wait()


def _step(comment: str, *words: str) -> None:
    print(f"\n# {comment}\n$ hutch {shlex.join(words)}")
    if status := _hutch(*words):
        raise HutchError("internal", f"the demo's `hutch {words[0]}` exited {status}", "report this as a bug")


def _walk_through(staged: dict[str, Session]) -> None:
    _step("Those that need you come first.", "ls")
    _step("What is being asked, without attaching.", "inbox")
    _step("Allow it, once.", "approve", "tests", staged["tests"].requests()[0].id)
    _step("The turn goes on, and ends with a reply.", "wait", "tests", "--turn", "1")
    _step("A prompt and its reply, for scripts.", "send", "docs", "add an example", "--wait")
    _step("End a turn, and keep the session.", "interrupt", "refactor")
    _step("Its screen.", "screen", "refactor")
    _step("Every session keeps a journal.", "log", "tests")
    _step("Nothing is left running.", "stop", "--all")
    _step("The records stay until `rm`.", "ls")


def _converse() -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 - gives `input` editing and history

    _hutch("ls")
    print(_THINGS_TO_TRY)
    while True:
        try:
            words = shlex.split(input("demo> "))
        except ValueError as error:
            print(error)
            continue
        except (EOFError, KeyboardInterrupt):
            print()
            return
        words = words[words[:1] == ["hutch"] :]
        if words in (["quit"], ["exit"]):
            return
        if words:
            _hutch(*(["--help"] if words == ["help"] else words))


@click.command()
def demo() -> None:
    """Try hutch on three scripted agents. It needs no account, and cleans up after itself.

    On a terminal you type the commands. Otherwise it walks through them.

    \b
    Example:
      hutch demo
    """
    with _stage() as staged:
        print(_INTRODUCTION)
        if has_terminal():
            _converse()
        else:
            _walk_through(staged)
    print("\nThe demo's sessions are gone. Start a real one with `hutch run claude`.")
