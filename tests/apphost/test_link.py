"""Orders of events and faults that the stand-in cannot be made to give at will."""

import contextlib

import pytest

from hutch.apphost import state
from hutch.model import limits
from tests.apphost.support import frame, listing, roster, shown
from tests.core.support import raises
from tests.support import PATIENCE


def test_the_lines_of_each_request(play, pool):
    host, wire, app = play(7)
    for call, argument, request in [
        (app.write, b"hi\r", {"Input": {"app": 7, "bytes": [104, 105, 13]}}),
        (app.resize, (100, 40), {"Resize": {"app": 7, "cols": 100, "rows": 40}}),
        (app.set_meta, b"{}", {"SetMeta": {"app": 7, "meta": [123, 125]}}),
    ]:
        calling = pool.submit(call, argument)
        assert [wire.take(), wire.take()] == [request, "ListApps"]
        assert not calling.done()
        wire.send(listing(7))
        calling.result()
    assert app.age >= 70
    calling = pool.submit(host.shutdown)
    assert wire.take() == "Shutdown"
    wire.close()
    calling.result()


def test_spawns_are_matched_by_id_and_not_by_order(play, pool):
    host, wire = play()
    good, first = pool.submit(host.spawn, ["good"]), wire.take()["Spawn"]["req_id"]
    bad, second = pool.submit(host.spawn, ["bad"]), wire.take()["Spawn"]["req_id"]
    wire.send(
        {"Spawned": {"req_id": 2**60, "app": 1}},
        {"SpawnFailed": {"req_id": second, "error": "no\x1b[2J\nway"}},
        {"Spawned": {"req_id": first, "app": 2**64 - 1}},
        {"Gone": {"app": 2**64 - 1}},
    )
    with raises("start_failed") as caught:
        bad.result()
    assert caught.value.message.endswith("way") and caught.value.message.isprintable()
    app = good.result()
    assert (app.id, app.pid, app.command) == (2**64 - 1, None, ["good"])
    with raises("ended"):  # it never had a frame
        app.frame(timeout=PATIENCE)


def test_a_late_reply_goes_to_no_other_call(play, pool):
    host, wire = play(timeout=0)
    for call in (host.apps, lambda: host.spawn(["late"], meta=b"m")):
        with raises("timeout"):
            call()
    host._link.timeout = PATIENCE
    apps = pool.submit(host.apps)
    _, spawn, _ = wire.take(), wire.take()["Spawn"], wire.take()
    wire.send(listing(), {"Spawned": {"req_id": spawn["req_id"], "app": 5}}, listing(5))
    assert [(app.id, app.meta) for app in apps.result()] == [(5, b"m")]
    assert wire.take() == {"SetMeta": {"app": 5, "meta": [109]}}


def test_calls_to_a_stalled_server_are_limited(play):
    host, _ = play(timeout=0)
    for _ in range(limits.APPHOST_CALLS):
        with raises("timeout"):
            host.apps()
    with raises("busy"):
        host.apps()


def test_frames_are_read_while_a_write_is_stuck(play, pool):
    host, wire, app = play(7)
    writing = pool.submit(app.write, b"x" * limits.APPHOST_INPUT_BYTES)
    wire.lines.peek(1)
    wire.send(frame(7, *["y" * 100] * 50))
    shown(app, "y")
    host.close()
    with raises("connection"):
        writing.result()


@pytest.mark.parametrize(("cells", "kept"), [(limits.APPHOST_QUEUED_CELLS, limits.APPHOST_FRAMES), (40, 10)])
def test_a_slow_reader_loses_the_oldest_frames_and_is_told(play, monkeypatch, cells, kept):
    monkeypatch.setattr(state, "APPHOST_QUEUED_CELLS", cells)
    _, wire, app = play(7)
    readers, total = [app.frames(), app.frames()], kept + 30
    wire.send(frame(7, "0000", bells=1, clip="copied"))
    wire.send(*(frame(7, f"{number:04}", bells=1) for number in range(1, total)), {"Gone": {"app": 7}})
    app.wait(timeout=PATIENCE)
    for first, *rest in readers:
        assert (first.text, first.dropped, first.bells, first.clip) == ("0030", 30, 31, "copied")
        assert [(int(each.text), each.dropped) for each in rest] == [(n, 0) for n in range(31, total)]


def test_closing_ends_a_follower_but_a_hang_up_is_an_error(play, pool):
    host, _, app = play(7)
    following = pool.submit(list, app.frames(timeout=PATIENCE))
    host.close()
    assert following.result() == []

    host, wire, app = play(7)
    frames, apps = app.frames(timeout=PATIENCE), pool.submit(host.apps)
    wire.take()
    wire.send(frame(7, "last"))
    wire.socket.sendall(b'{"Gone":{"app":7')
    wire.close()
    assert next(frames).text == "last"
    for call in (apps.result, lambda: next(frames), app.wait, host.shutdown):
        with raises("connection"):
            call()


def test_what_a_later_version_may_add_is_passed_over(play):
    _, wire, app = play(7, greeting={"Roster": {"apps": [{"app": 7, "meta": [], "new": 1}], "proto": 3}})
    wire.send(b"", "Ping", {"Title": {"app": 7}}, frame(8, "other"), frame(7, "ok", cursor=[0, 0]))
    assert app.frame(timeout=PATIENCE).text == "ok"


@pytest.mark.parametrize(
    ("greeting", "code"),
    [
        ({"Roster": {"apps": []}}, "version_skew"),
        ({"Roster": {"apps": [], "proto": 1}}, "version_skew"),
        ({"Roster": {"apps": [{"app": 1, "meta": {"a": 1}}], "proto": 2}}, "protocol"),
        ({"changes": [], "cursor": None}, "protocol"),
        (listing(), "protocol"),
    ],
)
def test_a_wrong_greeting(play, greeting, code):
    with raises(code):
        play(greeting=greeting)


def test_a_roster_is_not_the_reply_to_a_listing(play, pool):
    host, wire = play(greeting=roster(1, 2))
    apps = pool.submit(host.apps)
    wire.take()
    wire.send(roster(3), listing(2))
    assert [(app.id, app.command, app.size) for app in apps.result()] == [(2, ["sh"], (9, 2))]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"\xff\x1b[2J", "bad line"),
        (lambda: {"Frame": {"app": 7, "grid": {"w": 2, "h": 2, "cells": []}}}, "2x2 has 0 cells"),
        (listing, "not asked for"),
        (lambda: b" " * (limits.APPHOST_LINE_BYTES + 1), "over 32 MiB"),
    ],
)
def test_a_broken_line_ends_the_connection_and_says_why(play, make, words):
    host, wire, app = play(7)
    with contextlib.suppress(ConnectionError):
        wire.send(make())
    for call in (lambda: app.frame(timeout=PATIENCE), host.apps):
        with raises("protocol") as caught:
            call()
        assert words in caught.value.message and caught.value.message.isprintable()


def test_bad_arguments_are_refused_and_nothing_is_sent(play, scratch):
    host, wire, app = play(7)
    for call in [
        lambda: host.spawn("ls -l"),
        lambda: host.spawn([]),
        lambda: host.spawn(["ls", 1]),
        lambda: host.spawn(["a\0b"]),
        lambda: host.spawn(["\udcff"]),
        lambda: host.spawn(["x" * (limits.APPHOST_INPUT_BYTES + 1)]),
        lambda: host.spawn(["ls"], cwd=scratch / "missing"),
        lambda: host.spawn(["ls"], size=(80.0, 24)),
        lambda: host.spawn(["ls"], meta={"a": 1}),
        lambda: host.find("text"),
        lambda: app.resize((0, 24)),
        lambda: app.resize((1000, 500)),
        lambda: app.write("text"),
        lambda: app.write(bytes(limits.APPHOST_INPUT_BYTES + 1)),
        lambda: app.set_meta(bytes(limits.META_BYTES + 1)),
        lambda: app.frame(match="("),
        lambda: app.frame(match=b"x"),
        lambda: app.wait(timeout=float("nan")),
        lambda: app.frames(timeout=-1),
    ]:
        with raises("usage"):
            call()
    host.close()
    assert wire.lines.read() == b""
