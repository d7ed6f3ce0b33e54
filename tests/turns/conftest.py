import os
import shutil
import sys

import pytest

import hutch
from tests.turns.support import HERE, Fake


@pytest.fixture
def cards(cli, scratch):
    """The folder of the user's cards."""
    (folder := scratch / "config/hutch/cards").mkdir(parents=True)
    return folder


@pytest.fixture
def programs(scratch, monkeypatch):
    """A folder at the front of PATH."""
    (folder := scratch / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return folder


@pytest.fixture
def fake(cards, programs):
    """Installs the fake agent and its card. Calling it starts one, and waits for the state `until`."""
    shutil.copy(HERE / "fake.toml", cards)
    (programs / "fake").write_text(f"#!{sys.executable} -IS\n{(HERE / 'fake.py').read_text()}")
    (programs / "fake").chmod(0o755)

    def start(*arguments, until="idle", **options):
        agent = Fake(hutch.run(["fake", *arguments], **options), programs)
        agent.reach(until)
        return agent

    return start


@pytest.fixture
def agent(fake):
    return fake()
