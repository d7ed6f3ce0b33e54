"""report."""

import datetime
import os
from collections.abc import Callable
from typing import Any

import click
from msgspec.structs import asdict

from hutch.cli import options, output
from hutch.client import report as reporting
from hutch.model.errors import HutchError
from hutch.model.records import Artifact, Preview, Quota, timestamp
from hutch.wire import methods
from hutch.wire.methods import Method, Nothing

_label = click.option("--label", help="Its name. A later report with the same label replaces it.")


def _by_http(command: Callable[..., None]) -> Callable[..., None]:
    """Its options reach the command as `**way`."""
    url = click.option(
        "--url",
        "server",
        metavar="URL",
        envvar="HUTCH_REPORT_URL",
        help="Go through `hutch serve` at this address.",
    )
    token = click.option("--token", envvar="HUTCH_REPORT_TOKEN", help="For --url; see `hutch report token`.")
    return url(token(command))


def _send(
    method: Method[Any, Nothing], route: str, params: Any, server: str | None, token: str | None
) -> None:
    if server and token:
        reporting.report_by_http(server, token, route, asdict(params))
    elif server or token:
        raise HutchError(
            "usage",
            "--url (HUTCH_REPORT_URL) and --token (HUTCH_REPORT_TOKEN) go together",
            "`hutch report token` prints both",
        )
    else:
        reporting.report(method, params)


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
@_by_http
def state(value: Any, kind: Any, message: str, **way: str | None) -> None:
    """Say what this program is doing: idle, working, blocked, done, error, or clear.

    \b
    Example:
      hutch report state blocked --kind question --message "Deploy to production?"
    """
    if kind and value != "blocked":
        raise options.refuse("--kind goes only with `blocked`")
    _send(methods.REPORT_STATE, "events", methods.StateReport(value, kind, message), **way)


@report.command()
@click.argument("url")
@_label
@_by_http
def preview(url: str, label: str | None, **way: str | None) -> None:
    """Name a page that this session serves.

    \b
    Example:
      hutch report preview http://localhost:5173 --label app
    """
    _send(methods.REPORT_PREVIEW, "previews", Preview(label or url, url), **way)


@report.command()
@click.argument("path")
@_label
@_by_http
def artifact(path: str, label: str | None, **way: str | None) -> None:
    """Name a file that this session has made.

    With --url, a relative PATH is taken from the session's directory.

    \b
    Example:
      hutch report artifact coverage/index.html --label coverage
    """
    # The server looks in the session's directory, which a container may have mounted anywhere.
    if not (way["server"] or os.path.exists(path)):
        raise HutchError("usage", f"{path} does not exist", "report it once it has been written")
    named = Artifact(label or os.path.normpath(path), path if way["server"] else os.path.abspath(path))
    _send(methods.REPORT_ARTIFACT, "artifacts", named, **way)


@report.command()
@click.argument("name")
@click.argument("used_percent", type=float)
@click.option("--resets-at", metavar="TIME", help="When it starts again, in RFC 3339.")
@_by_http
def quota(name: str, used_percent: float, resets_at: str | None, **way: str | None) -> None:
    """Say how much of an allowance is used, from 0 to 100.

    \b
    Example:
      hutch report quota weekly 42 --resets-at 2027-01-04T00:00:00Z
    """
    if not 0 <= used_percent <= 100:
        raise options.refuse(f"{used_percent:g} is not a percentage from 0 to 100")
    moment = None if resets_at is None else _moment(resets_at)
    _send(methods.REPORT_QUOTA, "quota", Quota(name, used_percent, moment), **way)


@report.command()
@click.argument("session", required=False)
@options.json
def token(session: str | None, as_json: bool) -> None:
    """Print the variables with which a container can report about a session, by default this one.

    It needs a running `hutch serve`. The token is good for nothing else.

    \b
    Example:
      docker run --network host --env-file <(hutch report token) IMAGE
    """
    from hutch.store.home import Home
    from hutch.web import control, tokens

    if not (reference := os.environ.get("HUTCH_SESSION") if session is None else session):
        raise options.refuse("this is not inside a session, so name one")
    home = Home()
    session_id, url = home.find(reference)[0].id, control.require(home).url
    its_token = tokens.for_agent(tokens.read(home), session_id)
    if as_json:
        output.as_json({"url": url, "token": its_token})
    else:
        output.result(f"HUTCH_REPORT_URL={url}\nHUTCH_REPORT_TOKEN={its_token}")


def _moment(text: str) -> str:
    try:
        moment = datetime.datetime.fromisoformat(text.upper())
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None or not 1970 < moment.year < 9999:
        raise HutchError("usage", f"{text!r} is not a time with a zone", "write it as 2027-01-04T00:00:00Z")
    return timestamp(moment.timestamp())
