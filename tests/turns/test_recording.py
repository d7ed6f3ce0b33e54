"""`--record`, `log --cast`, and the replay of a recording through the detector."""

import json
import subprocess
import sys

import hutch
from tests.support import PATIENCE, python


def replay(card, cast):
    command = [sys.executable, "-m", "hutch.lanes.pty.replay", card]
    done = subprocess.run(command, input=cast, capture_output=True, text=True, check=False)
    assert "Traceback" not in done.stderr
    return done


def test_a_recording_replays_to_the_same_states_across_a_resume(cli, fake):
    agent = fake(record=True)
    turn, request = agent.block()
    request.approve()
    agent.do("finish")
    turn.wait(PATIENCE)
    agent.session.stop()
    agent.session.resume()
    agent.send("hold")
    agent.do("finish")
    agent.ended(2)
    cast = cli("log", agent.name, "--cast").stdout
    times = [json.loads(line)[0] for line in cast.splitlines()[1:]]
    assert times == sorted(times)
    states = [line.split()[1] for line in replay("fake", cast).stdout.splitlines()]
    assert states[:6] == ["starting", "idle", "working", "blocked", "working", "idle"]
    assert states[-2:] == ["working", "idle"]


def test_it_holds_output_and_sizes_but_no_input(cli):
    program = python("""
import getpass, os
os.write(1, b"\\xe4\\xb8")
os.read(0, 1)
os.write(1, b"\\x96")
getpass.getpass("password?")
print("bye")""")
    session = hutch.run(
        ["sh", "-c", 'stty -echo; echo ready; exec "$@"', "sh", *program], record=True, size=(50, 9)
    )
    session.wait(match="ready", timeout=PATIENCE)
    session.keys("Enter")
    session.wait(match="password", timeout=PATIENCE)
    session.resize(60, 10)
    session.keys("Enter", text="s3cret")
    session.wait(timeout=PATIENCE)
    header, *frames = map(json.loads, cli("log", session.name, "--cast").stdout.splitlines())
    assert (header["version"], header["width"], header["height"]) == (2, 50, 9)
    assert [frame[1:] for frame in frames if frame[1] != "o"] == [["r", "60x10"]]
    assert "".join(frame[2] for frame in frames if frame[1] == "o").split() == ["ready", "世password?", "bye"]


def test_what_cannot_be_given_or_replayed_is_refused(cli):
    name = cli.start("cat")
    assert "--record" in cli("log", name, "--cast", status=4).stderr
    assert "no card" in replay("nobody", "").stderr
    header = '{"version": 2, "width": 80, "height": 24}\n'
    for cast in ("", "[]", header + "[1]", header + '[1, "o", 7]', header + '[1, "r", "80"]'):
        assert "not an asciicast" in replay("claude", cast).stderr
