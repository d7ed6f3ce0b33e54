"""A reload under a program on a terminal, and under those who watch it."""

import json
import os
import threading
from pathlib import Path

import hutch
from tests.attach.test_viewers import LIGHT, ask
from tests.core.support import SLEEP, frozen, gone, sh, written
from tests.reload.support import descriptors, reloads
from tests.support import PATIENCE, eventually, python

# Each write ends inside a sequence or a character.
COUNTER = (
    "stop = threading.Event(); text = lambda n: b'\\x1b[3%dm%d \\xe7\\xb5\\x82\\x1b[m\\r\\n' % (n % 8, n); "
    "step = lambda n: [(out(p), time.sleep(0.002)) for p in (text(n)[:3], text(n)[3:-7], text(n)[-7:])]; "
    "count = lambda: note('last', b'%d\\n' % next(n for n in range(1, 9000) if step(n) and stop.is_set())); "
    "threading.Thread(target=count).start()"
)


def test_no_byte_is_lost_in_either_direction(cli, start, attach):
    puppet = start("--record")
    session, outer, phone = hutch.get(puppet.name), attach(puppet), attach(puppet, size=(40, 10))
    before, opened = session.record(), descriptors(session)
    puppet.do(COUNTER)
    reloading = threading.Thread(target=lambda: [session.reload() for _ in range(4)])
    reloading.start()
    typed = b""
    while reloading.is_alive():
        outer.type(key := b"%d;" % len(typed))
        puppet.input_until(typed := typed + key)
    puppet.do("stop.set()")
    wanted = [f"{n} 終" for n in range(1, int(written(puppet.file("last"))) + 1)]
    outer.expect(wanted[-1])
    phone.expect(wanted[-1])
    assert session.screen(10_000).text.splitlines() == wanted
    assert outer.text(10_000).splitlines()[-len(wanted) :] == wanted
    cast = [json.loads(line) for line in cli("log", puppet.name, "--cast").stdout.splitlines()[1:]]
    assert "".join(data for _, kind, data in cast if kind == "o").count(" 終\x1b[m\r\n") == len(wanted)
    after = session.record()
    assert (after.pid, after.keeper_pid, puppet.sizes, reloads(session)) == (
        before.pid,
        before.keeper_pid,
        [],
        4,
    )
    assert descriptors(session) == opened


def test_screens_modes_and_the_leaders_colours_are_kept(puppet, attach):
    session, outer = hutch.get(puppet.name), attach(puppet, profile=LIGHT)
    puppet.say(b"under\r\n\x1b[?1049h\x1b[?2004;1002;2031h\x1b[>5u\x1b[3;9r\x1b[4;7H\x1b[1;31mabove")
    questions = b"\x1b]11;?\x07\x1b[?u\x1b[6n\x1b[?2031$p\x1b[?2004$p"
    before = session.screen(cells=True), ask(puppet, questions)
    title = session.screen().title
    assert session.reload()
    assert session.screen().title == title
    assert (session.screen(cells=True).cells, ask(puppet, questions)) == (before[0].cells, before[1])
    puppet.say(b"\x1b[?1049l")
    assert session.screen().text == "under"
    outer.detach()
    assert not outer.modes().changed
    assert outer.lines()[:3] == ["mine", "$ hutch", "under"]


def test_a_query_that_a_reload_cuts_in_two_has_one_answer(puppet, attach):
    attach(puppet)
    puppet.do("out(b'\\x1b]2;cut\\x07\\x1b[5')")
    eventually(lambda: puppet.screen().title == "cut")
    hutch.get(puppet.name).reload()
    puppet.do("out(b'n\\x1b[6n\\x1b[5n')")
    assert puppet.input_until(b"R\x1b[0n") == b"\x1b[0n\x1b[1;1R\x1b[0n"


def test_input_that_the_program_has_not_read_is_kept(start):
    puppet = start(listens=False)
    session, data = hutch.get(puppet.name), b"".join(b"%d," % n for n in range(100_000))
    session.write(data)
    session.reload()
    puppet.do("listening.set()")
    assert puppet.input_until(data[-20:]) == data


def test_a_relay_that_is_behind_gets_every_byte(cli):
    script = "import sys; sys.stdout.write(''.join(f'{n}\\n' for n in range(300_000)))"
    relay = cli.spawn("run", "-n", "it", "--wait", *python(script))
    assert relay.stdout.readline() == "0\n"
    assert hutch.get("it").reload()
    assert relay.stdout.read().split() == [str(n) for n in range(1, 300_000)]
    assert relay.wait(PATIENCE) == 0


def test_the_ssh_agent_of_a_long_home_stays_in_reach(cli, scratch, monkeypatch):
    cli.home = scratch / ("long" * 30)
    monkeypatch.setenv("HUTCH_HOME", str(cli.home))
    monkeypatch.setenv("SSH_AUTH_SOCK", "/nowhere/agent")
    session = hutch.run(sh("echo $SSH_AUTH_SOCK > address; exec sleep 600"))
    session.reload()
    assert os.readlink(written(Path("address")).strip()) == "/nowhere/agent"


def test_stop_still_ends_orphans(cli):
    session = hutch.run(sh("(setsid sh -c 'echo $$ > orphan; exec sleep 600' &); exec sleep 600"))
    orphan = int(written(Path("orphan")))
    session.reload()
    session.stop()
    gone(orphan)


def test_ended_sessions_are_refused_by_name_and_skipped_by_all(cli):
    hutch.run(SLEEP, name="live")
    hutch.run(["true"], name="over").wait("exited", timeout=PATIENCE)
    assert cli.error("reload", "over", status=4)["message"] == "over has exited"
    assert cli("reload", "--all").stdout == "live\n"
    assert cli.json("reload", "live")["waits_for"] is None


def test_all_says_which_sessions_it_could_not_move(cli):
    stopped, damaged = hutch.run(SLEEP, name="stopped"), hutch.run(SLEEP, name="damaged")
    (cli.folder("damaged") / "record.json").write_text("{")
    with frozen(stopped.record().keeper_pid):
        complaints = cli("reload", "--all", status=4).stderr
    assert "stopped is lost" in complaints and f"hutch stop {damaged.id}" in complaints
    cli("rm", "--force", damaged.id)
