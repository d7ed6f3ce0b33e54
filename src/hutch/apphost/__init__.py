"""A blocking client for the apphost socket of tuiui, which runs programs on terminals of its own.

    import hutch.apphost

    with hutch.apphost.connect() as host:
        app = host.spawn(["vim"])
        app.write(b"ihello")
        print(app.frame(match="hello", timeout=10).text)

It was written to the protocol of tuiui 0.2.14, and has not been run against tuiui itself.
Every failure is a `hutch.HutchError`, and every object is safe to share between threads.
"""

from hutch.apphost.app import App
from hutch.apphost.connection import Connection, connect
from hutch.apphost.frame import Frame

__all__ = ["App", "Connection", "Frame", "connect"]
