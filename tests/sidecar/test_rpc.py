from tests.sidecar.support import fake

ANSWERED = {
    "initialize": {"method": "hello"},
    "initialized": "ready",
    "sessionOpen": {"method": "open", "params": {"cwd": "{cwd}", "model": "{model}", "mode": "{mode}"}},
    "sessionResume": {"method": "again", "params": ["{sessionId}"]},
    "preTurn": [{"method": "before"}],
    "prompt": {"method": "ask", "params": {"thread": "{sessionId}", "text": "{prompt}"}},
    "resultTextPath": "answer",
    "failurePath": "ok",
    "failureValue": False,
    "failureMessagePath": "why",
}
COMPLETION = {
    "method": "finished",
    "turnIdPath": "turn.id",
    "statusPath": "turn.status",
    "statusValue": "completed",
}
NOTIFIED = {
    "prompt": {"method": "start", "params": {"text": "{prompt}"}},
    "cancel": {"method": "halt", "params": {"turn": "{turnId}"}},
    "completion": COMPLETION,
    "textEventMethod": "delta",
    "textPath": "text",
    "usagePath": "tokens",
}


def test_the_declared_calls_are_made(host):
    opened = host.call("session/open", spec=fake("rpc", **ANSWERED), cwd="/", options={"model": "big"})
    assert opened["nativeSessionId"] == "th1"
    assert host.report(opened["sessionId"], "{cwd}") == [
        ["hello", {}],
        ["ready", None],
        ["open", {"cwd": "/", "model": "big"}],
        ["before", {}],
        ["ask", {"thread": "th1", "text": "{cwd}"}],
    ]
    failure = host.failure("session/prompt", sessionId=opened["sessionId"], text="fail")
    assert (failure["code"], failure["message"]) == ("agent_protocol_error", "no luck")
    assert ["again", ["old"]] in host.report(host.open(fake("rpc", **ANSWERED), resume="old"))


def test_turns_that_end_by_notification(host):
    session = host.open(fake("rpc", **NOTIFIED))
    result = host.prompt(session)
    assert (result["stopReason"], result["text"], result["usage"]["output"]) == ("end_turn", "working", 4)
    assert "broken" in host.failure("session/prompt", sessionId=session, text="fail")["message"]
    prompt, _ = host.hang(session)
    host.call("session/cancel", sessionId=session)
    assert host.reply(prompt)["result"]["stopReason"] == "cancelled"
    assert host.failure("session/prompt", sessionId=session, text="die")["uncertainEffect"]
    assert (
        host.failure("session/prompt", sessionId=session, text="hi")["code"]
        == "agent_session_recovery_required"
    )


def test_a_status_report_ends_the_turn_only_with_its_value(host):
    completion = {"method": "state", "statusPath": "is", "statusValue": "idle"}
    assert host.prompt(host.open(fake("rpc", **NOTIFIED | {"completion": completion})))["text"] == "working"


def test_a_completion_that_carries_text_can_still_fail_the_turn(host):
    session = host.open(fake("rpc", **NOTIFIED | {"textEventMethod": "finished", "textPath": "turn.status"}))
    assert "broken" in host.failure("session/prompt", sessionId=session, text="fail")["message"]


def test_a_failure_in_the_acknowledgement_ends_the_turn(host):
    keys = {"completion": COMPLETION, "failurePath": "why", "failureValue": None}
    session = host.open(fake("rpc", **ANSWERED | keys))
    failure = host.failure("session/prompt", sessionId=session, text="fail")
    assert (failure["code"], failure["message"]) == ("agent_protocol_error", "no luck")
