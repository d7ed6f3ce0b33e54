"""Passes a hook's payload to the session's keeper, and prints the keeper's decision if there is one.

Agents show a failing hook to the user, and some obey its exit status, so this always exits 0 in silence.
The keeper notices when reports stop coming.
"""

import _socket  # `socket` takes longer to import than all the rest of this takes to run
import json
import os
import sys


def call(directory: str, payload: bytes) -> str:
    try:
        report = json.loads(payload.decode(errors="replace"))
    except (ValueError, RecursionError):
        report = payload[:200].decode(errors="replace")  # refused, and so noted in the journal
    request = {"jsonrpc": "2.0", "id": 1, "method": "hook", "params": {"payload": report}}
    os.chdir(directory)  # the whole path may be too long for a socket address
    link = _socket.socket(_socket.AF_UNIX)
    link.connect("callback.sock")
    link.sendall(json.dumps(request).encode() + b"\n")
    reply = b""
    while not reply.endswith(b"\n") and (data := link.recv(1 << 16)):
        reply += data
    return str(json.loads(reply)["result"]["output"])


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(call(sys.argv[1], sys.stdin.buffer.read()).encode())
        sys.stdout.flush()
    finally:
        os._exit(0)
