"""The `hutch` command, killed at a chosen point. Usage: doomed.py POINT [NAME=VALUE] ARG...

The points are the moments before and after each call that reaches a keeper or changes a file. Unlike a
time, a point is the same on a loaded machine, and is never spent on imports.
"""

import os
import signal
import sys

from hutch.cli.main import main

CALLS = {"posix_spawn", "connect", "send", "sendall", "recv", "replace", "rename", "unlink", "write", "_exit"}


def count(_frame, event, function):
    global left
    if event in ("c_call", "c_return") and function.__name__ in CALLS:
        owner = getattr(function, "__self__", None)
        if owner is sys.modules["posix"] or hasattr(owner, "getpeername"):
            if not left:
                os.kill(os.getpid(), signal.SIGKILL)
            left -= 1


left = int(sys.argv.pop(1))
if "=" in sys.argv[1]:
    os.environ.update([sys.argv.pop(1).split("=")])
sys.setprofile(count)
main()
