"""The keeper's first moments. Run by path: `python -I -S __main__.py hutch-keeper`.

The client passes its own import path, so that the keeper is the same build whatever PYTHONPATH says.
"""

import gc
import os
import sys

if __name__ == "__main__":
    # The starter reaps this first process at once, so a long-lived starter collects no zombies.
    if os.fork():
        os._exit(0)
    os.setpgid(0, 0)  # an enclosing session may adopt that first process, and would then kill its group
    # What the starter left open, such as a pipe that a shell waits on, is not ours to hold.
    for descriptor in map(int, os.listdir("/dev/fd")):
        os.closerange(max(descriptor, 3), descriptor + 1)
    gc.disable()  # nothing that the imports make is garbage
    sys.path += os.environ.pop("HUTCH_IMPORT_PATH").split("\n")
    # asyncio does without these, and with them loads 4.5 MiB of OpenSSL.
    sys.modules["ssl"] = None  # type: ignore[assignment]

    from hutch.keeper.main import main

    main()
