"""report."""

import datetime
import os
from typing import Any

import click

from hutch.cli import options
from hutch.client.report import report as send
from hutch.model.errors import HutchError
from hutch.model.records import Artifact, Preview, Quota, timestamp
from hutch.wire import methods

_label = click.option("--label", help="Its name. A later report with the same label replaces it.")


@click.group(no_args_is_help=False)
def report() -> None:
    """From inside a session, say something about it.

    \b
    Example:
      hutch report preview http://localhost:5173 --label app
    """


@report.command()
@click.argument(
    "value", metavar="STATE", type=click.Choice(["idle", "working", "blocked", "done", "error", "clear"])
)
@click.option("--kind", type=click.Choice(["permission", "question", "auth"]), help="What `blocked` is on.")
@click.option("--message", default="", help="One line for a person.")
def state(value: Any, kind: Any, message: str) -> None:
    """Say what this program is doing: idle, working, blocked, done, error, or clear.

    \b
    Example:
      hutch report state blocked --kind question --message "Deploy to production?"
    """
    if kind and value != "blocked":
        raise options.refuse("--kind goes only with `blocked`")
    send(methods.REPORT_STATE, methods.StateReport(value, kind, message))


@report.command()
@click.argument("url")
@_label
def preview(url: str, label: str | None) -> None:
    """Name a page that this session serves.

    \b
    Example:
      hutch report preview http://localhost:5173 --label app
    """
    send(methods.REPORT_PREVIEW, Preview(label or url, url))


@report.command()
@click.argument("path")
@_label
def artifact(path: str, label: str | None) -> None:
    """Name a file that this session has made.

    \b
    Example:
      hutch report artifact coverage/index.html --label coverage
    """
    if not os.path.exists(path):
        raise HutchError("usage", f"{path} does not exist", "report it once it has been written")
    send(methods.REPORT_ARTIFACT, Artifact(label or os.path.normpath(path), os.path.abspath(path)))


@report.command()
@click.argument("name")
@click.argument("used_percent", type=float)
@click.option("--resets-at", metavar="TIME", help="When it starts again, in RFC 3339.")
def quota(name: str, used_percent: float, resets_at: str | None) -> None:
    """Say how much of an allowance is used, from 0 to 100.

    \b
    Example:
      hutch report quota weekly 42 --resets-at 2027-01-04T00:00:00Z
    """
    if not 0 <= used_percent <= 100:
        raise options.refuse(f"{used_percent:g} is not a percentage from 0 to 100")
    send(methods.REPORT_QUOTA, Quota(name, used_percent, None if resets_at is None else _moment(resets_at)))


def _moment(text: str) -> str:
    try:
        moment = datetime.datetime.fromisoformat(text.upper())
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None or not 1970 < moment.year < 9999:
        raise HutchError("usage", f"{text!r} is not a time with a zone", "write it as 2027-01-04T00:00:00Z")
    return timestamp(moment.timestamp())
