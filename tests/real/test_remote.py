"""Claude Code on another machine, through a real sshd and a link that breaks."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.core.support import assert_nothing_left
from tests.rig.sshd import Network
from tests.support import PATIENCE


@pytest.fixture
def far(stage, scratch, monkeypatch):
    """A machine whose logins have what the agent needs, since nothing of ours is forwarded."""
    with Network(scratch / "net") as network:
        monkeypatch.setenv("PATH", f"{network.bin}:{os.environ['PATH']}")
        stage.prepare("claude")
        machine = network["far"]
        machine.set_env(**stage.env | {"PATH": f"{machine.bin}:{stage.env['PATH']}"})
        yield machine


def test_the_link_is_killed_in_mid_turn(stage, far):
    cli = stage.cli
    cli.start("--on", "far", "-n", "a", "-C", stage.project, *stage.argv)
    before = cli.json("wait", "far:a", "--for", "idle", "--timeout", PATIENCE)
    follower = cli.spawn("log", "far:a", "-f", "--json")
    first = follower.stdout.readline()
    sender = cli.spawn("send", "far:a", "mock:hold:cut", "--wait", "--timeout", 2 * PATIENCE)
    stage.heard("cut", held=True)

    far.link.refuse()
    stage.model.release("cut")  # the turn ends while nobody can hear of it
    far.cli("wait", "a", "--turn", 1, "--timeout", PATIENCE)
    assert sender.poll() is None
    far.link.restore()

    reply, complaints = sender.communicate(timeout=PATIENCE)
    assert (sender.returncode, reply) == (0, "MOCK_ANSWER cut\n"), complaints
    assert cli("send", "far:a", "mock:text:next", "--wait").stdout == "MOCK_ANSWER next\n"
    assert [request.tag for request in stage.model.requests] == ["cut", "next"]
    assert sum(text.count("mock:hold:cut") for text in stage.heard("next").user_texts) == 1
    assert cli.json("show", "far:a")["pid"] == before["pid"]

    cli("stop", "far:a")
    assert [json.loads(line) for line in (first, *follower.stdout)] == far.cli.events("a")
    assert cli.json("ls") == []


def test_the_link_is_killed_in_mid_upload(stage, far):
    cli, ballast = stage.cli, os.urandom(3_000_000)
    (stage.project / "ballast").write_bytes(ballast)
    git = ["git", "-C", stage.project, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    words = ("--on", "far", "--sync", "--trust", "-n", "a", *stage.argv)

    far.link.cut_after(len(ballast) // 2)
    assert cli.error("run", "-d", *words, status=1)["code"] == "unreachable"
    assert far.link.tripped.is_set()
    assert_nothing_left(far.cli)
    assert [path for path in far.cli.home.rglob("*") if path.is_file() and path.stat().st_size] == []
    assert not list(stage.user_home.rglob("ballast"))

    cli.start(*words)
    there = Path(cli.json("wait", "far:a", "--for", "idle", "--timeout", PATIENCE)["cwd"])
    assert there != stage.project and (there / "ballast").read_bytes() == ballast
    assert cli("send", "far:a", "mock:text:again", "--wait").stdout == "MOCK_ANSWER again\n"
