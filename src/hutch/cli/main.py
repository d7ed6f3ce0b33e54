"""The entry point. It imports nothing slow, and does what must come before and after those imports."""

import gc
import os
import sys

from hutch.client import keeper_process


def main() -> None:
    gc.disable()  # collecting during the imports costs a fifth of a short command
    # A keeper's imports take as long as ours, and can run beside them. A closed stream comes first, though:
    # the keeper's socket would take its number.
    if sys.argv[1:2] == ["run"] and None not in (sys.stdin, sys.stdout, sys.stderr):
        try:  # noqa: SIM105 - contextlib is not worth its import here
            keeper_process.spares.append(keeper_process.KeeperProcess())
        except OSError:  # the start tries again, and says why
            pass
    try:
        if sys.argv[1:] == ["bridge"]:  # each remote `ls` starts one, and it has no use for click
            from hutch.client.remote import far_calls

            status = far_calls.main()
        else:
            from hutch.cli.root import dispatch

            status = dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    for spare in keeper_process.spares:
        spare.dismiss()
    os._exit(status)  # tearing the interpreter down takes as long as starting it
