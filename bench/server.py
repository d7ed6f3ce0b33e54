"""`hutch serve`, for as long as a measurement takes."""

import contextlib
import http.client
import json
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from bench.lab import HUTCH

_PATIENCE = 30.0


class Served(NamedTuple):
    pid: int
    address: str
    token: str

    @contextlib.contextmanager
    def get(self, path: str) -> Iterator[http.client.HTTPResponse]:
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=_PATIENCE)) as link:
            link.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            with link.getresponse() as response:
                yield response


@contextlib.contextmanager
def serving() -> Iterator[Served]:
    server = json.loads(subprocess.check_output([HUTCH, "serve", "-d", "--json", "--listen", "127.0.0.1:0"]))
    try:
        yield Served(server["pid"], server["url"].removeprefix("http://"), server["token"])
    finally:
        subprocess.check_output([HUTCH, "serve", "--stop", "--json"])
