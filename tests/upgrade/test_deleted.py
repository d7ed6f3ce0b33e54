"""Sessions go on after the installation that started them is gone, dependencies and all."""

import os
import sys
from pathlib import Path

import hutch
from tests import builds
from tests.lanes.support import RPC_CARD, puppet, turn
from tests.outer import Outer
from tests.support import PATIENCE, alive
from tests.turns.support import Fake


def test_every_lane_goes_on(cli, scratch, fake, cards, programs):
    doomed = builds.install(scratch / "venv")
    for transport in ("stdio", "websocket"):
        (cards / f"{transport}.toml").write_text(RPC_CARD % transport)
    commands = {
        "pty": ["fake"],
        "acp": ["--lane", "acp", *puppet()],
        "rpc": ["--lane", "rpc", "--agent", "stdio", *puppet("rpc")],
        "websocket": ["--lane", "rpc", "--agent", "websocket", *puppet("rpc", site=True)],
        "cli": ["--lane", "cli", sys.executable, "-IS", "-c", "print(input().upper())"],
    }
    for name, command in commands.items():
        doomed.cli(cli).start("-n", name, *command)
    doomed.delete()
    sessions = {name: hutch.get(name) for name in commands}
    records = [session.record() for session in sessions.values()]
    for record in records:  # or this would prove nothing
        assert str(doomed.path) in Path(f"/proc/{record.keeper_pid}/maps").read_text()

    agent = Fake(sessions["pty"], programs)
    assert agent.talk("hello é").reply == "re: hello é"  # a reply comes by a hook
    held, request = agent.block("make deploy")
    request.approve()
    agent.session.interrupt(timeout=PATIENCE)
    assert held.wait(PATIENCE).finished and agent.record().hooks == "ok"
    for name, approval in (("acp", "id-allow_once"), ("rpc", "accept"), ("websocket", "accept")):
        assert turn(sessions[name], "ask()", on_request=lambda asked: asked.approve()).reply == approval
    assert turn(sessions["cli"], "hello").reply.strip() == "HELLO"

    for name, seen in (("pty", ">"), ("acp", "id-allow_once")):
        with Outer() as outer:
            outer.hutch("attach", name).expect(seen)
            outer.detach()
    for session in sessions.values():
        session.resize(70, 20)
        assert session.screen(100, ansi=True, cells=True).size == (70, 20)
        session.stop()
        assert session.record().state == "exited"
        assert os.path.exists(cli.home / "sessions" / session.id / "screen")
    assert not [record.name for record in records if alive(record.keeper_pid)]
