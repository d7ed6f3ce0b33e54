"""What goes wrong on the way to a host, said with the host's name and the cure."""

import re
import shlex
from typing import TYPE_CHECKING, Any

import msgspec

from hutch.client.link import Ended, Unanswered
from hutch.model.build import VERSION
from hutch.model.errors import HutchError
from hutch.model.records import Record
from hutch.wire import messages

if TYPE_CHECKING:
    from hutch.client.remote.hosts import Host

_NOT_EXECUTED = (126, 127)
_SSH_ASKS = ("Permission denied", "Host key verification failed")


class Unreachable(HutchError):
    """Trying again may help. `wants_user` if ssh would have asked for a password, or about a key."""

    def __init__(self, host: "Host", what: str, wants_user: bool = False) -> None:
        way = ["ssh", host.destination] if host.destination else host.command
        check = shlex.join([*way, host.hutch or "hutch", "version"])
        super().__init__("unreachable", what, f"its sessions go on untouched; try `{check}`")
        self.wants_user = wants_user

    def __reduce__(self) -> tuple[Any, ...]:
        return HutchError, (self.code, self.message, self.hint)


class Silent(Unreachable):
    def __init__(self, host: "Host") -> None:
        super().__init__(host, f"{host.name} is unreachable: it does not answer")


class Dropped(Unreachable):
    """The call may or may not have been carried out."""

    def __init__(self, host: "Host", cause: OSError | None = None) -> None:
        how = "went silent" if isinstance(cause, TimeoutError) else "dropped"
        super().__init__(host, f"the link to {host.name} {how}")


class Overdue(HutchError):
    """The time ran out with the host away, so nothing is known of the call."""

    def __init__(self, outage: Unreachable) -> None:
        super().__init__("timeout", f"timed out: {outage.message}", outage.hint)
        self.outage = outage

    def __reduce__(self) -> tuple[Any, ...]:
        return HutchError, (self.code, self.message, self.hint)


def cannot_run(host: "Host", program: str, error: OSError) -> HutchError:
    message = f"{host.name} is unreachable: cannot run {program}: {error.strerror or error}"
    return HutchError("unreachable", message, "install it, or correct `hosts` in the settings")


def of_start(host: "Host", status: int | None, said: str) -> HutchError:
    """Why no greeting came."""
    last = said.rpartition("\n")[2].strip()
    if "there is no command 'bridge'" in said:
        message = f"the hutch on {host.name} is too old to be reached from another machine"
        return HutchError("version_skew", message, f"install hutch {VERSION} there")
    if status in _NOT_EXECUTED:
        where = f"cannot be run as {host.hutch}" if host.hutch else "is not installed, or not on the PATH"
        return HutchError(
            "hutch_missing",
            f"hutch {where} on {host.name}" + f" ({last})" * bool(last),
            f"install hutch {VERSION} there, or give its path as `hutch` under [hosts.{host.name}]",
        )
    cause = last or ("it does not speak as hutch does" if status is None else f"exit status {status}")
    wants_user = host.destination is not None and any(each in said for each in _SSH_ASKS)
    return Unreachable(host, f"{host.name} is unreachable: {cause}", wants_user)


def undecodable(host: "Host", cause: object, data: bytes) -> HutchError:
    error = messages.undecodable(cause, data)
    error.message = error.message.replace("the keeper's reply", f"the reply of {host.name}", 1)
    return error


def from_member(host: "Host", member: Any) -> HutchError:
    """An error from over there."""
    error = messages.error_from(member)
    try:
        record, *rest = member["data"]["keeper"]
        record = msgspec.convert(record, Record)._move_to(host.name)
        special = Unanswered(record, *rest) if rest else Ended(record)
    except (KeyError, TypeError, ValueError, msgspec.ValidationError):
        pass
    else:
        special.hint, error = error.hint, special
        error.message = str(member.get("message"))
    error.message = f"{host.name}: {error.message}"
    return error


def readdress(error: HutchError, host: "Host", name: str | None) -> None:
    """Make the commands in a hint from over there work from here."""
    placed = rf"^on {re.escape(host.name)}: |\bhutch [a-z]+ (?:--[a-z-]+ )*{re.escape(host.name)}:"
    if not error.message.startswith(f"{host.name}: ") or re.search(placed, error.hint):
        return
    command = rf"(\bhutch [a-z]+ (?:--[a-z-]+ )*)({re.escape(name or '')})(?![\w.-])"
    hint = re.sub(command, lambda match: f"{match[1]}{host.name}:{match[2]}", error.hint) if name else ""
    if name and hint != error.hint:
        error.hint = hint
    elif error.code not in ("usage", "timeout"):
        error.hint = f"on {host.name}: {error.hint}"
