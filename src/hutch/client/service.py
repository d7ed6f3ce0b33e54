"""Starting a session that is a server, and is ready only when that answers."""

import re
from collections.abc import Callable

from hutch.client.session import Session
from hutch.model import limits
from hutch.model.errors import HutchError
from hutch.wire.methods import Service, Start

_TELL_EVERY = 5.0


def specify(
    spec: Start,
    port: int | None,
    health: str | None,
    api_version: int | None,
    version_path: str | None,
    timeout: float | None,
) -> Service | None:
    def refuse(message: str, hint: str = "see `hutch run --help`") -> HutchError:
        return HutchError("usage", message, hint)

    if port is None:
        if (health, api_version, version_path, timeout) != (None,) * 4:
            raise refuse("there is no port", "health, version and time-out options are for a service")
        return None
    if type(port) is not int or not 0 <= port <= 65535:
        raise refuse(f"{port!r:.80} is not a port", "give a number up to 65535, or 0 for any free one")
    if spec.lane != "pty" or spec.prompt is not None:
        raise refuse("a service takes no prompt and no lane")
    if version_path is not None and api_version is None:
        raise refuse("a version path needs the API version to require")
    if api_version is not None and (type(api_version) is not int or not 0 <= api_version < 10**9):
        raise refuse(f"{api_version!r:.80} is not a major version", "give a whole number")
    for path in (health, version_path):
        if path is not None and not (isinstance(path, str) and re.fullmatch(r"/[!-~]{0,2000}", path)):
            raise refuse(f"{path!r:.80} is not a path", "begin it with /, and escape spaces as %20")
    limits.check_seconds("the time-out", timeout)
    return Service(port, health, api_version, version_path or "/version", timeout=timeout)


def await_ready(session: Session, tell: Callable[[str], None] = lambda reason: None) -> str:
    """Returns its URL. `tell` hears what a slow start lacks. The keeper keeps the time-out."""
    told = None
    while True:
        try:
            record = session.wait("idle", "working", "unknown", timeout=_TELL_EVERY)
            return next((each.url for each in record.previews if each.label == "service"), "")
        except HutchError as error:
            if error.code != "timeout":
                check_started(session)
                raise
        if (reason := session.explain()[0].removeprefix("starting, by process: ")) != told:
            tell(told := reason)


def check_started(session: Session) -> None:
    """A start that has failed leaves nothing behind, so that its name is free for the next try."""
    if failure := session._standing().failure:
        error = HutchError._of(failure)
        try:
            session._discard_failed()
        except HutchError as refusal:
            if refusal.code != "wrong_state":
                raise
            error.hint += f"; {session.name} is kept: {refusal}"
        raise error
