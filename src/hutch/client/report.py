"""Reports from inside a session about itself, over its callback socket or through `hutch serve`."""

import os
import time
from collections.abc import Mapping

from hutch.client.link import CALL_TIMEOUT
from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.store import files
from hutch.system import host
from hutch.wire import gate, sockets
from hutch.wire.connection import Connection
from hutch.wire.methods import OWNER_SOCKET, Method, Nothing, P
from hutch.wire.pulse import Pulse, Silent

_REPLY_BYTES = 1 << 16


def report(method: Method[P, Nothing], params: P) -> None:
    if not (path := os.environ.get("HUTCH_CALLBACK")):
        raise HutchError(
            "wrong_state", "this is not inside a hutch session", "start the script with `hutch run`"
        )
    report_to(path, os.environ.get("HUTCH_SESSION", "SESSION"), method, params)


def report_to(path: str, session: str, method: Method[P, Nothing], params: P) -> None:
    """`path` is the session's callback socket."""
    try:
        files.check_private(os.path.dirname(path))
        with sockets.connect(path, CALL_TIMEOUT) as link:
            pulse = Pulse(host.peer_of(link)[0], f"{os.path.dirname(path)}/{OWNER_SOCKET}")
            with Connection(link, pulse, gate.cure(session)) as connection:
                connection.call(method, params, time.monotonic() + CALL_TIMEOUT)
    except Silent:
        raise HutchError(
            "connection",
            "this session's keeper does not answer",
            f"from outside it, `hutch resume {session}` or `hutch stop {session}`",
        ) from None
    except OSError as error:
        raise HutchError(
            "connection",
            f"cannot reach this session's keeper: {error.strerror or error}",
            "`hutch ls` shows whether the session has ended",
        ) from None


def report_by_http(url: str, token: str, kind: str, body: Mapping[str, object]) -> None:
    """`http.client` follows no redirect and uses no proxy, so the token goes to that address alone."""
    import http.client  # which loads ssl
    import urllib.parse

    if not (token.isascii() and token.isprintable()):
        raise HutchError("usage", "the token holds a stray character", "`hutch report token` prints it")
    try:
        parts = urllib.parse.urlsplit(url)
        usual_port = {"http": 80, "https": 443}[parts.scheme]
        make = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        if not parts.hostname or parts.path.strip("/") or parts.query:
            raise ValueError
        link = make(parts.hostname, parts.port or usual_port, timeout=2 * CALL_TIMEOUT)
    except (KeyError, ValueError, http.client.InvalidURL):
        raise HutchError(
            "usage", f"{url[:200]!r} is not a server's address", "write http(s)://HOST[:PORT], with no path"
        ) from None
    try:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        link.request("POST", f"/api/agent/{kind}", codec.encode(body), headers)
        reply = link.getresponse()
        status, said = reply.status, reply.read(_REPLY_BYTES)
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        raise HutchError(
            "connection",
            f"cannot reach {url}: {error}",
            "check that `hutch serve` listens on an address that can be reached from here",
        ) from None
    finally:
        link.close()
    try:
        answer = codec.decode(said)
        if status == 200 and isinstance(answer, dict):
            return
        refusal = HutchError(
            answer["error"]["code"], str(answer["error"]["message"]), str(answer["error"]["hint"])
        )
    except (ValueError, KeyError, TypeError):
        refusal = HutchError(
            "protocol", f"{url} answered {status}, and not as hutch does", "check the address, and any proxy"
        )
    raise refusal
