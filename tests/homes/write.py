"""Writes a home for later builds to open: `python -m tests.homes.write tests/homes/format-N`.

Run it once for each new format. A home that is committed is never written again.
"""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import hutch
from hutch.agents import scripted
from tests.core.support import gone, kill_keeper
from tests.lanes.support import PUPPET, RPC_CARD, asked, card, turn
from tests.support import PATIENCE, eventually

PROGRAMS = {
    "pty": [sys.executable, "-I", scripted.__file__],
    "acp": [sys.executable, "-IS", str(PUPPET), "acp", "{}"],
    "rpc": [sys.executable, "-IS", str(PUPPET), "rpc", "{}"],
    "cli": [sys.executable, "-IS", "-c", "exec(input())"],
}
# For each lane: a prompt that is answered, and one that leaves its turn open.
PROMPTS = {
    "pty": ("say héllo", "run the tests"),
    "acp": ("say('héllo')", "ask()"),
    "rpc": ("say('héllo')", "ask()"),
    "cli": ("print('héllo')", "import time; print('busy', flush=True); time.sleep(600)"),
}
KEPT = ("record.json", "journal-*", "screen", "output.cast", "lock", "keeper.log")
ELSEWHERE = {"machine": "0" * 32, "hostname": "example", "boot": "another-boot/1"}
DIRECTORY = "/home/ann/project"


def play(lane, ending):
    session = hutch.run(
        [f"{lane}-agent"],
        name=f"{lane}-{ending}",
        lane=lane,
        agent={"pty": "scripted", "rpc": "fake"}.get(lane),
        size=(100, 24),
        meta={"ticket": "1234"},
        record=True,
    )
    answered, left_open = PROMPTS[lane]
    assert session.send(answered, idempotency_key="first").wait(PATIENCE).status == "done"
    if ending == "exited":
        turn(session, answered if lane == "cli" else left_open, on_request=lambda request: request.approve())
        session.stop()
        gone(session.record().keeper_pid)
        return
    session.send(left_open)
    session.wait(match="busy\n?$", timeout=PATIENCE) if lane == "cli" else asked(session)
    eventually(Path(os.environ["HUTCH_HOME"], "sessions", session.id, "screen").exists)
    kill_keeper(session)


def export(home, work, target):
    """Sockets and hooks belong to one launch, and the rest must not tell of this machine."""
    for path in (path for pattern in KEPT for path in home.glob(f"sessions/*/{pattern}")):
        data = path.read_bytes().replace(os.fsencode(work), DIRECTORY.encode())
        if path.name == "record.json":
            keeper = json.loads(data)["keeper"]
            for key, value in ELSEWHERE.items():
                data = data.replace(f'"{key}":"{keeper[key]}"'.encode(), f'"{key}":"{value}"'.encode())
        for place in (home.parent, sys.prefix, Path(__file__).parents[2]):
            assert os.fsencode(place) not in data, (path, place)
        (copy := target / path.relative_to(home)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)


def main(target):
    target.mkdir()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        (work := root / "work").mkdir()
        os.chdir(work)
        os.environ.clear()
        os.environ.update(HOME=name, HUTCH_HOME=f"{root}/home", XDG_CONFIG_HOME=name, LANG="C.UTF-8")
        os.environ["PATH"] = f"{root}:{os.defpath}"
        card(RPC_CARD % "stdio")
        for lane, command in PROGRAMS.items():
            (root / f"{lane}-agent").write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
            (root / f"{lane}-agent").chmod(0o755)
        try:
            for lane in PROGRAMS:
                play(lane, "exited")
                play(lane, "lost")
            plain = hutch.run(["sh", "-c", r"printf '\033[31mred\033[0m\n'; exit 3"], name="plain")
            gone(plain.record().keeper_pid)
            export(root / "home", work, target)
        finally:
            for session in hutch.sessions():
                session.stop(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
