"""approve, deny and answer."""

import sys
import termios

import click

from hutch.cli import candidates, describe, options, output
from hutch.client.handles import Request
from hutch.client.session import Session, get
from hutch.model.errors import HutchError


def _confirmed(session: Session, question: str) -> str:
    """Show the oldest open request, and return its id if the user says yes. Enter alone is no."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise HutchError(
            "usage", "without a terminal the request must be named", "`hutch inbox` gives its id"
        )
    if not (requests := session.requests()):
        raise HutchError("wrong_state", f"{session.name} has no open request", "`hutch inbox` lists them")
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed ahead is no answer to an unseen request
    print(f"{describe.request(requests[0])}\n{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise HutchError("not_confirmed", "the request was left open", "answer y to settle it")
    return requests[0].id


def _show(request: Request, as_json: bool) -> None:
    if as_json:
        output.as_json(request)


@click.command()
@options.session
@click.argument("request", required=False, shell_complete=candidates.requests)
@options.json
def approve(session: str, request: str | None, as_json: bool) -> None:
    """Allow a request, once.

    On a terminal REQUEST may be left out: it is then shown, and you confirm it.

    \b
    Example:
      hutch approve fix r1-9c4e
    """
    found = get(session)
    _show(found.approve(_confirmed(found, "Approve?") if request is None else request), as_json)


@click.command()
@options.session
@click.argument("request", required=False, shell_complete=candidates.requests)
@click.option("--message", metavar="TEXT", help="Tell the agent why.")
@options.json
def deny(session: str, request: str | None, message: str | None, as_json: bool) -> None:
    """Refuse a request.

    On a terminal REQUEST may be left out: it is then shown, and you confirm it.

    \b
    Example:
      hutch deny fix r1-9c4e --message "use the staging database"
    """
    found = get(session)
    _show(found.deny(_confirmed(found, "Deny?") if request is None else request, message), as_json)


@click.command()
@options.session
@click.argument("words", nargs=-1, required=True, metavar="[REQUEST] CHOICE")
@options.json
def answer(session: str, words: tuple[str, ...], as_json: bool) -> None:
    """Choose one of a request's options, by id or label.

    On a terminal REQUEST may be left out: it is then shown, and you confirm it.

    \b
    Example:
      hutch answer fix r2-9c4e Blue
    """
    if len(words) > 2:
        raise options.refuse("there are too many arguments; quote a choice that has spaces")
    found = get(session)
    request = words[0] if len(words) == 2 else _confirmed(found, f"Answer {words[-1]!r}?")
    _show(found.answer(request, words[-1]), as_json)
