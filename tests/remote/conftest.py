import os
import shutil

import pytest

from tests.rig.sshd import SSHD, Network


@pytest.fixture
def network(cli, scratch, monkeypatch):
    """Five machines, `far` and `far2` to `far5`, which the `ssh` on PATH reaches."""
    if not os.environ.get("CI") and not all(map(shutil.which, (SSHD, "ssh", "ss", "unshare"))):
        pytest.skip("needs sshd, ssh, ss and unshare")
    with Network(scratch / "net") as machines:
        monkeypatch.setenv("PATH", f"{machines.bin}:{os.environ['PATH']}")
        yield machines


@pytest.fixture
def far(network):
    return network["far"]
