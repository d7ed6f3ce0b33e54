"""Every build opens the homes that earlier ones wrote. If this fails, mend the code and not the home."""

import json
import shutil
from pathlib import Path

import pytest

import hutch
from hutch.store import files
from tests.core.support import folders

HERE = Path(__file__).parent
LANES = ("pty", "acp", "rpc", "cli")
REPLIES = {"pty": "Scripted reply: the work is done.", "acp": "héllo", "rpc": "héllo", "cli": "héllo"}


@pytest.fixture(params=range(1, files.FORMAT + 1))
def home(request, cli):
    shutil.copytree(HERE / f"format-{request.param}", cli.home)
    for path in (cli.home, *cli.home.rglob("*")):  # git keeps no modes
        path.chmod(0o700 if path.is_dir() else 0o600)
    return cli.home


def test_the_commands_open_it(cli, home):
    listed = cli("ls", "--json")
    states = {record["name"]: record["state"] for record in json.loads(listed.stdout)}
    expected = {f"{lane}-{state}": state for lane in LANES for state in ("exited", "lost")}
    assert states == expected | {"plain": "exited"} and listed.stderr == ""
    assert "exited (3)" in cli("show", "plain").stdout
    red = cli.json("screen", "plain")["cells"][0][0]
    assert (red["text"], red["fg"]) == ("r", 1)
    assert "permission: rm -r build" in cli("log", "acp-lost").stdout
    assert cli("wait", "rpc-exited", "--turn", 2).stdout == "accept\n"
    assert cli.json("wait", "pty-lost", "--turn", "last", status=1)["status"] == "unknown"
    header, *output = map(json.loads, cli("log", "pty-exited", "--cast").stdout.splitlines())
    assert header["width"] == 100 and "12 pretend tests pass" in "".join(each[2] for each in output)
    cli("rm", "--all")
    assert folders(cli) == []


def test_each_session_is_whole(home):
    for lane in LANES:
        for state in ("exited", "lost"):
            session = hutch.get(f"{lane}-{state}")
            record, events = session.record(), list(session.events())
            assert (record.lane, record.meta, record.size) == (lane, {"ticket": "1234"}, (100, 24))
            assert [event.seq for event in events] == list(range(1, len(events) + 1))
            assert (events[-1].type == "exit") == (state == "exited")
            assert any(event.request for event in events) == (lane != "cli")
            assert session.turn(1).reply.strip() == REPLIES[lane]
            assert session.turn(2).status == ("done" if state == "exited" else "unknown")
            assert session.send("again", idempotency_key="first").id == 1
            assert "héllo" in session.screen(history=100).text

            session.stop()
            session.rename(f"old-{session.name}")
            after = list(session.events())
            assert after[: len(events)] == events and (after[-1].type, after[-1].seq) == ("exit", len(after))


@pytest.mark.parametrize(("mode", "state"), [(0o400, "lost"), (0o500, "exited")])
def test_the_modes_of_a_record_keep_their_meaning(cli, home, mode, state):
    session = hutch.get("acp-lost")
    (home / "sessions" / session.id / "record.json").chmod(mode)
    assert session.record().state == state and "acp-lost" in cli("ls").stderr
