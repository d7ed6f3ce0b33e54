"""A real file system that is small enough to fill."""

import contextlib
import errno
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

_HOLDER = 'mount -t tmpfs -o size=4m,nr_inodes=200,mode=700 none "$0" && echo mounted && exec cat'


class Disk:
    def __init__(self, path):
        self.path = path
        self._ballast = path / "ballast"

    def fill(self, leave=0):
        """Take all but `leave` bytes."""
        self._ballast.mkdir(exist_ok=True)
        with open(self._ballast / "bytes", "ab", buffering=0) as file:
            with pytest.raises(OSError) as full:
                while True:
                    file.write(bytes(1 << 16))
            file.truncate(os.fstat(file.fileno()).st_size - leave)
        assert full.value.errno == errno.ENOSPC

    def fill_inodes(self, leave=0):
        self._ballast.mkdir(exist_ok=True)
        with pytest.raises(OSError) as full:
            for number in itertools.count():
                (self._ballast / str(number)).touch()
        assert full.value.errno == errno.ENOSPC
        for number in range(leave):
            (self._ballast / str(number)).unlink()

    def free(self):
        shutil.rmtree(self._ballast, ignore_errors=True)


@contextlib.contextmanager
def small_disk(cli, scratch, monkeypatch):
    """Moves the home to a tmpfs. It is mounted in a namespace of its own, so it cannot outlive the test."""
    if not shutil.which("unshare"):
        pytest.skip("needs unshare")
    (point := scratch / "disk").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    for flags in ("-Urm", "-m"):
        with subprocess.Popen(["unshare", flags, "sh", "-c", _HOLDER, point], **pipes) as holder:
            if holder.stdout.readline():
                disk = Disk(Path(f"/proc/{holder.pid}/root{point}"))
                cli.home = disk.path / "home"
                monkeypatch.setenv("HUTCH_HOME", str(cli.home))
                try:
                    yield disk
                finally:
                    disk.free()
                    cli.clean_up()
                return
    pytest.skip("needs root or user namespaces, to mount a tmpfs")
