"""diff and exec."""

import contextlib
import os
import re
import select
import signal
import stat
import sys

import click

from hutch.cli import candidates, options, output
from hutch.client import execute
from hutch.client.session import get
from hutch.model.text import safe

_COLOURS = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


@click.command()
@click.argument("session", shell_complete=candidates.sessions)
@options.json
def diff(session: str, as_json: bool) -> None:
    """Show a session's commits, edits and untracked files since its base, as one patch.

    Without a workspace, this is what is uncommitted in the session's repository.

    \b
    Example:
      hutch diff fix
      hutch diff fix | git apply    # at the top of your checkout
    """
    shown = sys.stdout.isatty() and not as_json
    patch = get(session).diff(binary=not shown)
    if as_json:
        output.as_json({"diff": patch})
    elif shown:
        for line in safe(patch).split("\n")[:-1]:
            print(output.paint(line, _COLOURS.get(line[:1])))
    else:
        with contextlib.suppress(OSError):
            _note_skipped(patch)
        _write(1, patch.encode(errors="surrogateescape"))


def _note_skipped(patch: str) -> None:
    """In a subdirectory, `git apply` skips the files outside it and says nothing."""
    if not stat.S_ISFIFO(os.fstat(1).st_mode):
        return
    top = here = os.getcwd()
    while not os.path.lexists(f"{top}/.git"):
        if top == (top := os.path.dirname(top)):
            return
    inside = re.escape(os.path.relpath(here, top))
    if top != here and re.search(rf'^diff --git (?!"?a/{inside}/.* "?b/{inside}/)', patch, re.MULTILINE):
        output.note(f"`git apply` here would skip the files outside this directory; run it in {safe(top)}")


@click.command(context_settings={"allow_interspersed_args": False})
@options.timeout
@click.argument("session", shell_complete=candidates.sessions)
@click.argument("command", nargs=-1, required=True, metavar="PROGRAM [ARG]...")
def exec(session: str, command: tuple[str, ...], timeout: float | None) -> int:
    """Run a command in a session's directory, environment and sandbox, and exit with its status.

    Options come before SESSION. The command gets this one's input and output, but no terminal.

    \b
    Example:
      hutch exec fix make test
    """
    command = command[command[0] == "--" :]
    if not command or command[0].startswith("-"):
        raise options.refuse("a program must follow the session, and options come before it")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _leave)
    return execute.relay(get(session), command, stdin=0, on_output=_write, timeout=timeout)


def _leave(number: int, _frame: object) -> None:
    """By an exception, so that the command ends too."""
    raise SystemExit(128 + number)


def _write(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:  # the caller shares a descriptor that does not block
            select.select([], [descriptor], [])
