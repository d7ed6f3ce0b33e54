"""The rpc lane, from a user's card alone."""

import os
import socket
from pathlib import Path

import pytest

import hutch
from tests.core.support import raises
from tests.lanes.support import RPC_CARD, asked, card, events, failure, heard, puppet, rpc, turn
from tests.support import PATIENCE, eventually

pytestmark = pytest.mark.usefixtures("cli")
on_both = pytest.mark.parametrize("transport", ["stdio", "websocket"])


@on_both
def test_a_conversation(transport):
    """Over a WebSocket the puppet lets in only the bearer of the token."""
    session = rpc(transport)
    assert turn(session, "say('{id} '); say('x', 'other'); say('é' * 99_999)").reply == "{id} " + "é" * 99_999
    assert heard()[:3] == [
        {"id": 1, "method": "initialize", "params": {}},
        {"method": "initialized"},
        {"id": 2, "method": "open", "params": {"cwd": os.getcwd()}},
    ]
    assert turn(session, "ask()", on_request=hutch.Request.approve).reply == "accept"
    assert turn(session, "ask()", on_request=hutch.Request.deny).reply == "decline"
    assert turn(session, "say(str(call('odd')['error']['code']))").reply == "-32601"
    assert turn(session, "!acknowledge(); end('failed', why='boom')").error.message == "boom"

    sent = session.send("ask()")
    assert asked(session).title == "rm -r build"
    session.interrupt()
    assert sent.wait(PATIENCE).status == "interrupted"
    assert heard("abort")[0]["params"] == {"turn": f"t{heard('turn')[-1]['id']}"}

    session.stop()
    session.resume()
    assert turn(session, "say('back')").reply == "back"
    assert heard("reopen")[0]["params"] == {"thread": "talk-1"}


@on_both
def test_a_completion_may_come_before_the_acknowledgement(transport):
    done = turn(rpc(transport), "!say('quick'); end(); acknowledge()")
    assert (done.status, done.reply) == ("done", "quick")


def test_another_turns_completion_ends_nothing():
    done = turn(rpc(), "!end('failed', turn='old'); acknowledge(); end('failed', turn='old'); end()")
    assert done.status == "done"


def test_a_late_acknowledgement_is_not_taken_for_the_next_prompts():
    session = rpc()
    assert turn(session, "!ask(); end()", on_request=hutch.Request.approve).reply == "accept"
    second = turn(session, "!acknowledge(-2); fail(1, 'busy')")
    assert (second.status, second.error.message) == ("failed", "busy")
    assert [each["turn"]["status"] for each in events(session, "turn")[-2:]] == ["queued", "failed"]


def test_what_came_before_a_refusal_is_journalled():
    session = rpc()
    assert turn(session, "!notify('warning', why='full'); fail(1, 'no')").status == "failed"
    assert {"why": "full"} in [event.get("data", {}).get("params") for event in events(session, "raw")]


def test_a_conversations_id_may_be_a_number():
    assert turn(rpc(session=7), "say('mine'); say('not', 8)").reply == "mine"


def test_a_withdrawn_request_gets_no_answer():
    session = rpc()
    sent = session.send("begin_asking(); until('go'); notify('never_mind', request=1)")
    asked(session)
    Path("go").touch()
    sent.wait(PATIENCE)
    turn(session, "pass")
    assert (session.requests(), heard(None)) == ([], [])


@pytest.mark.parametrize("address", ["ws://0.0.0.0:%d", "ws://127.0.0.1:x@0.0.0.0:%d"])
def test_an_address_that_is_not_loopback_is_refused_with_no_connection(address):
    """Linux takes 0.0.0.0 to this listener, so even with no guard nothing else would be reached."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        session = rpc("websocket", announces=address % listener.getsockname()[1])
        assert "not ws:// on loopback" in failure(session)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_refused_token_ends_the_start():
    assert "401" in failure(rpc("websocket", token="another"))


def test_the_lane_needs_a_card():
    with raises("usage"):
        hutch.run(puppet("rpc"), lane="rpc")
    assert hutch.sessions() == []


@pytest.mark.parametrize("verb", ["interrupt", "stop"])
def test_an_ending_with_no_status_is_not_done_once_the_turn_was_cut_short(verb):
    rules = (RPC_CARD % "stdio").partition("done =")[0]
    session = hutch.run(puppet("rpc"), lane="rpc", agent=card(rules))
    ends_on_leaving = "import atexit; atexit.register(end); os._exit = sys.exit"
    sent = session.send(f"{ends_on_leaving}; say('busy'); cancelled.wait()")
    eventually(lambda: events(session, "text"))
    getattr(session, verb)()
    assert sent.wait(PATIENCE).status == "interrupted"


def test_an_earlier_turns_completion_ends_nothing_while_this_one_has_no_id():
    session = rpc()
    turn(session, "pass")
    code = "!end(turn=f't{prompts[-2]}'); call('odd'); acknowledge(); end('failed')"
    assert turn(session, code).status == "failed"
