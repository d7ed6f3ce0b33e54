"""The same scenario on every real agent. The truth is what the model heard and what the tools made."""

import pytest

pytestmark = pytest.mark.parametrize("agent", ["claude"])


def test_text(stage, agent):
    stage.start(agent)
    assert stage.cli("send", "a", "mock:text:one", "--wait").stdout == "MOCK_ANSWER one\n"
    record = stage.record()
    assert (record["state"], record["needs"], record["agent"]) == ("idle", "done", agent)
    assert record["conversation"]

    turn = stage.ask("mock:say:two")
    assert (turn["id"], turn["origin"], turn["status"]) == (2, "send", "done")
    assert turn["reply"] == stage.heard("two", finished=True).reply
    assert not stage.cli.events("a", "request"), "words that quote a dialog are no dialog"


def test_approve(stage, agent):
    stage.start(agent)
    turn = stage.send("mock:tool:yes")
    stage.cli("wait", "a", status=6)
    request = stage.request()
    assert request["kind"] == "permission"
    assert "touch made-yes.txt" in str(request["input"])
    assert not stage.made("yes")

    stage.cli("approve", "a", request["id"])
    stage.cli("deny", "a", request["id"], status=4)

    assert stage.result(turn)["reply"] == "MOCK_TOOL_DONE yes"
    assert stage.made("yes")
    assert stage.cli.json("inbox") == []


def test_deny(stage, agent):
    stage.start(agent)
    turn = stage.send("mock:tool:no")
    stage.cli("deny", "a", stage.request()["id"], "--message", 'not "here"')

    assert stage.result(turn)["status"] in ("done", "interrupted")
    stage.model.wait_for(lambda each: any('not "here"' in t.replace("\\", "") for t in each.user_texts + each.tool_results))
    assert not stage.made("no")


def test_escape_in_mid_stream(stage, agent):
    stage.start(agent)
    turn = stage.send("mock:hold:cut")
    stage.heard("cut", held=True)
    assert stage.record()["state"] == "working"

    stage.cli("keys", "a", "Esc")

    assert stage.result(turn)["status"] == "interrupted"
    assert stage.record()["state"] == "idle"
    assert stage.ask("mock:text:after")["reply"] == "MOCK_ANSWER after"


def test_a_model_error(stage, agent):
    stage.start(agent)
    turn = stage.ask("mock:err400:bad")
    assert (turn["status"], turn["error"]["code"], turn["reply"]) == ("failed", "agent_error", None)
    assert "MOCK_FAILURE" in turn["error"]["message"]
    assert stage.record()["needs"] == "failed"
    stage.cli("wait", "a", status=1)
    assert stage.ask("mock:text:after")["reply"] == "MOCK_ANSWER after"


def test_a_prompt_sent_during_a_dialog_waits(stage, agent):
    stage.start(agent)
    stage.send("mock:tool:risky")
    request = stage.request()

    queued = stage.send("please do not run that mock:text:later")

    assert queued["status"] == "queued"
    assert stage.cli.json("inbox") == [request]
    stage.cli("deny", "a", request["id"])
    assert stage.result(queued)["reply"] == "MOCK_ANSWER later"
    assert not stage.made("risky")
