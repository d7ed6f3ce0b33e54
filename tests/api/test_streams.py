"""Streams and waits of the blocking API."""

import copy
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hutch
from hutch.store import journal
from hutch.store.folder import Folder
from tests.core.support import SLEEP, kill_keeper, raises, sh
from tests.lanes.support import acp, puppet
from tests.remote.conftest import far, network  # noqa: F401
from tests.remote.support import agent
from tests.remote.support import settings as write_settings
from tests.support import PATIENCE


def test_a_turns_text_comes_while_it_runs_and_holds_no_other_turns(cli):
    session = acp()
    first = session.send("say('one '); ask()")
    second = session.send("say('two')")
    stream = first.stream(PATIENCE, on_request=lambda request: request.approve())
    session.wait("blocked")
    assert "".join(second.stream(PATIENCE, lambda request: request.deny())) == "two"
    assert "".join(stream) == "one id-reject_once"

    turn = session.send("say('early'); cancelled.wait()")
    assert next(turn.stream(PATIENCE)) == "early"
    with raises("timeout"):
        list(turn.stream(0.05))
    session.interrupt()
    with raises("turn_failed"):
        turn.result()
    assert session.send("say('fine')").result() == "fine"


def test_on_a_terminal_the_reply_is_the_one_piece(cli):
    turn, asked = agent(on=None).send("run the test"), []
    pieces = list(turn.stream(PATIENCE, lambda request: (asked.append(request.id), request.approve())))
    assert pieces == [turn.result()] and len(asked) == 1


def test_frames_have_styles_and_end_with_the_last_screen(cli):
    session = hutch.run(sh(r"printf '\033[1;31ma'; read _; printf b"), size=(20, 3))
    frames = session.frames(timeout=PATIENCE)
    cell = next(frame for frame in frames if frame.text == "a").cells[0][0]
    assert (cell.text, cell.bold, cell.fg) == ("a", True, 1)
    with raises("timeout"):
        list(session.frames(timeout=0.05))
    session.keys("Enter")
    assert list(frames)[-1].text == "a\nb"
    lost = hutch.run(SLEEP)
    kill_keeper(lost)
    with raises("ended"):
        next(lost.frames())


def test_followers_lose_nothing_while_others_call_and_remove(cli):
    session = acp()
    single, merged = session.events(), hutch.events(after={}, timeout=PATIENCE)
    seen, seen_merged = [next(single)], [next(merged)[1]]
    with ThreadPoolExecutor(5) as pool:
        reading = pool.submit(lambda: [event.text for event in session.events() if event.text])
        replies = list(pool.map(lambda n: session.send(f"say('{n}')").result(PATIENCE), range(20)))
        session.stop()
        assert sorted(reading.result(PATIENCE)) == sorted(replies) and replies == list(map(str, range(20)))
    whole = list(session.events())
    session.remove()
    assert seen + list(single) == whole
    assert seen_merged + [next(merged)[1] for _ in whole[1:]] == whole
    merged.close()


def until_exit(stream, count):
    found = {}
    for session, event in stream:
        found.setdefault(session.name, []).append(event)
        if not (count := count - (event.type == "exit")):
            stream.close()
    return found


def test_one_stream_from_now_on_with_new_sessions_and_again_after_a_restart(cli):
    old = hutch.run(SLEEP, name="old", meta={"job": "a"})
    other = hutch.run(SLEEP, name="other")
    before = list(old.events(follow=False))
    stream = hutch.events({"job": "a"}, timeout=PATIENCE)
    new = hutch.run(["true"], name="new", meta={"job": "a"})
    other.stop()
    old.stop()
    found = until_exit(stream, 2)
    assert found == {"old": list(old.events(len(before))), "new": list(new.events())}
    assert set(hutch.sessions({"job": "a"})) == {old, new}
    assert until_exit(hutch.events({"job": "a"}, after={old.id: len(before)}, timeout=PATIENCE), 2) == found
    with raises("timeout"):
        next(hutch.events(timeout=0.05))


def test_the_stream_has_the_hosts_and_outlasts_a_link(cli, far):  # noqa: F811
    write_settings('hosts = ["far"]')
    stream = hutch.events(timeout=PATIENCE)
    there = hutch.run(puppet(), lane="acp", name="x", on="far")
    first = next(stream)
    far.link.cut()
    assert "".join(there.send("say('far away')").stream(PATIENCE)) == "far away"
    assert "far away" in next(there.frames()).text
    here = hutch.run(["true"], name="x")
    there.stop()
    found = until_exit(stream, 2)
    assert first[0] == there and [first[1], *found["far:x"]] == list(there.events())
    assert found["x"] == list(here.events())


def test_every_follower_learns_once_of_a_killed_keeper_and_the_numbers_go_on(cli):
    session, unwatched = hutch.run(SLEEP), hutch.run(SLEEP)
    merged = hutch.events({"id": session.id}, after={}, timeout=PATIENCE)
    singles = [session.events(timeout=PATIENCE) for _ in range(4)]
    next(merged), [next(single) for single in singles]
    kill_keeper(session)
    lost = next(event for _, event in merged if event.state == "lost")
    assert [list(single)[-1] for single in singles] == [lost] * 4
    session.stop()
    assert next(merged)[1].seq == lost.seq + 1
    merged.close()

    kill_keeper(unwatched)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: list(unwatched.events()), range(4))
    assert others == [first] * 3 and [event.state for event in first].count("lost") == 1
    assert [event.seq for event in first] == list(range(1, len(first) + 1))
    assert unwatched.record().state == first[-1].state == "lost"


def test_a_blocking_wait_refuses_a_callback_that_it_would_have_to_await(cli):
    async def decide(request):
        request.approve()

    turn = acp().send("ask()")
    with raises("usage"):
        turn.wait(PATIENCE, decide)
    assert len({*hutch.inbox(), *hutch.inbox()}) == 1


def test_waiting_on_many(cli):
    quick, slow = hutch.run(["true"]), hutch.run(["cat"])
    threads = set(threading.enumerate())
    assert list(hutch.wait([slow, quick], first=True)) == [quick]
    for thread in set(threading.enumerate()) - threads:  # the wait that lost is given up
        thread.join(PATIENCE)
        assert not thread.is_alive()
    with raises("timeout"):
        hutch.wait([slow, quick], timeout=0.05)
    with raises("ended"):
        hutch.wait([slow, quick], match="never")
    slow.keys(text="now")
    assert list(hutch.wait([quick, slow], match="now", first=True)) == [slow]
    slow.stop()
    assert [record.state for record in hutch.wait([slow, quick]).values()] == ["exited"] * 2
    assert hutch.wait([]) == {}
    with raises("usage"):
        hutch.wait(slow)


def test_the_inbox_and_reprs(cli):
    session = acp()
    turn = session.send("ask()")
    record = session.wait("blocked")
    (request,) = hutch.inbox()
    assert hutch.inbox({"name": "other"}) == []
    assert session.requests() == [request]
    assert record.requests == [event.request for event in session.events(follow=False) if event.request]
    assert record.requests[0].id == request.id and not hasattr(record.requests[0], "approve")
    assert repr(request) == f"<hutch.Request {request.id} of it, permission: 'rm -r build'>"
    assert repr(record) == f"<hutch.Record it ({session.id}) blocked, needs permission>"
    request.approve()
    assert repr(turn.wait()) == "<hutch.Turn 1 done: 'id-allow_once'>"
    assert all(len(repr(each)) < 200 for each in (*session.events(follow=False), session.screen(cells=True)))
    with raises("wrong_state") as caught:
        request.approve()
    assert f"hint: {caught.value.hint}" in caught.exconly()


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.sampled_from(["text", "notice"]), st.integers(0, 300)), max_size=30))
def test_backwards_is_forwards_reversed(tmp_path_factory, events):
    folder = Folder(str(tmp_path_factory.mktemp("journal")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(journal, "_BLOCK_BYTES", 64)
        patch.setattr(journal, "SEGMENT_BYTES", 2000)
        writer = journal.Journal(folder)
        for kind, length in events:
            writer.add(kind, text="x" * length)
            writer.flush()
        writer.close()
        forwards = list(journal.read(folder))
        assert len(forwards) == len(events)
        assert list(journal.read_backwards(folder)) == forwards[::-1]
        assert list(journal.read_backwards(folder, "text")) == [
            e for e in forwards[::-1] if e["type"] == "text"
        ]


def test_wrong_arguments_are_refused_before_anything_is_done(cli):
    session = hutch.run(["cat"])
    turn = acp().send("say('x')")
    for mistake in (
        lambda: session.write("exit"),  # which is valid base64
        lambda: session.remove(force="no"),
        lambda: session.keys(text=b"x"),
        lambda: session.keys(["Enter"]),
        lambda: session.turn("1"),
        lambda: session.approve(turn),
        lambda: session.deny("r1", 1),
        lambda: session.answer("r1", 1),
        lambda: session.screen(cells="no"),
        lambda: session.wait(timeout=math.inf),
        lambda: hutch.run(["cat"], size="80x24"),
        lambda: session.send(None),
        lambda: session.send("go", idempotency_key=1),
        lambda: session.screen("3"),
        lambda: session.wait(match=b"x"),
        lambda: session.events("1"),
        lambda: session.resize("80", 24),
        lambda: session.rename(None),
        lambda: session.meta(["a"]),
        lambda: turn.wait(on_request="deny"),
        lambda: turn.stream(on_request="deny"),
        lambda: copy.copy(turn).wait(),
        lambda: hutch.get(session),
        lambda: hutch.events(after=0),
        lambda: hutch.wait([[session]]),
    ):
        with raises("usage"):
            mistake()
    assert session.screen().text == ""
    session.remove(force=True)
    with raises("not_found"):
        list(session.events(follow=False))
