import pytest

import hutch
from tests.sidecar.support import fake

UNREPORTED = dict.fromkeys(("input", "cachedInput", "cachedWrite", "output", "thought", "total"))


def test_a_turn_and_its_events(host):
    opened = host.call("session/open", spec=fake("acp"))
    assert (opened["nativeSessionId"], opened["agentInfo"]) == ("native", {"name": "fake", "version": "1"})
    assert opened["capabilities"]["sessionResume"]
    assert opened["sessionState"]["configOptions"][0]["id"] == "thinking"
    assert host.prompt(opened["sessionId"]) == {
        "stopReason": "end_turn",
        "text": "echo: hi",
        "truncated": False,
        "exitCode": None,
        "usage": UNREPORTED | {"input": 5, "thought": 0},
    }
    assert [(event["kind"], event.get("text") or event.get("summary")) for event in host.events()] == [
        ("plan", None),
        ("message-chunk", "echo: "),
        ("tool-call", "Look"),
        ("message-chunk", "hi"),
        ("usage", None),
    ]
    assert host.prompt(opened["sessionId"], "stop refusal")["stopReason"] == "refusal"


def test_login_options_servers_and_resuming_reach_the_agent(host):
    spec = fake("acp", "auth", mcp_servers=[{"name": "s", "command": "c"}])
    session = host.open(spec, options={"model": "big", "effort": "high"})
    calls = dict(host.report(session, "calls", model="big"))
    assert calls["authenticate"] == {"methodId": "key"}
    assert calls["session/new"]["mcpServers"] == [{"name": "s", "command": "c", "args": [], "env": []}]
    assert calls["session/set_model"]["modelId"] == "big"
    assert calls["session/set_config_option"] == {
        "sessionId": "native",
        "configId": "thinking",
        "value": "high",
    }
    assert "model" in host.refusal("session/prompt", sessionId=session, text="hi", model="small")
    resumed = host.open(fake("acp"), resume="native")
    assert dict(host.report(resumed, "calls"))["session/load"]["sessionId"] == "native"


@pytest.mark.parametrize(
    ("spec", "resume", "code"),
    [
        (fake("acp", "v2"), None, "agent_protocol_version_unsupported"),
        (fake("acp", "nameless"), None, "agent_session_id_missing"),
        (fake("acp", "locked"), None, "agent_session_open_failed"),
        (fake("acp", "forgetful"), "old", "agent_session_resume_unsupported"),
        (fake("acp") | {"command": {"program": "true"}}, None, "agent_connection_closed"),
        (fake("acp") | {"command": {"program": "no-such-agent"}}, None, "agent_process_start_failed"),
    ],
)
def test_a_failed_open_says_why_and_leaves_nothing(host, spec, resume, code):
    failure = host.failure("session/open", spec=spec, resume=resume)
    assert (failure["code"], failure["uncertainEffect"]) == (code, False)
    assert hutch.sessions() == []


def test_only_an_offered_option_allows(host):
    session = host.open(fake("acp"))
    for answer, heard in [
        ({"result": {"selected": "yes"}}, "yes"),
        ({"result": {"cancelled": True}}, "no"),
        ({"result": {"selected": "Say yes"}}, "no"),
        ({"result": True}, "no"),
        ({"error": {"code": -32601, "message": "what?"}, "result": {"selected": "yes"}}, "no"),
    ]:
        prompt = host.begin("session/prompt", sessionId=session, text="permission")
        asked = host.take(lambda message: message.get("method") == "permission/request")
        host.send(id=asked["id"], **answer)
        assert host.reply(prompt)["result"]["text"] == heard
    assert asked["params"].pop("raw")["toolCall"]["toolCallId"] == "t1"
    assert asked["params"] == {
        "sessionId": session,
        "toolCallId": "t1",
        "title": "Remove x",
        "kind": "delete",
        "contentTexts": ["rm x"],
        "options": [["yes", "Say yes", "allow_once"], ["no", "Say no", "reject_once"]],
    }
    prompt = host.begin("session/prompt", sessionId=session, text="permission")
    host.take(lambda message: message.get("method") == "permission/request")
    host.call("session/cancel", sessionId=session)
    assert host.reply(prompt)["result"]["text"] == "cancelled"


def test_a_cancel_ends_the_prompts_before_it_and_no_other(host):
    session, other = host.open(fake("acp")), host.open(fake("acp"))
    running, _ = host.hang(session)
    queued = host.begin("session/prompt", sessionId=session, text="die")
    host.send(method="session/cancel", params={"sessionId": session})
    assert host.prompt(other)["text"] == "echo: hi"
    assert not [message for message in host.unread if "id" in message]
    cancel = host.begin("session/cancel", sessionId=session)
    assert host.prompt(session, "next")["text"] == "echo: next"
    assert host.reply(cancel)["result"] == {}
    assert [host.reply(call)["result"]["stopReason"] for call in (running, queued)] == ["cancelled"] * 2
    hasty = host.begin("session/prompt", sessionId=session, text="hang")
    host.call("session/cancel", sessionId=session)
    assert host.reply(hasty)["result"]["stopReason"] == "cancelled"
    assert "'session/cancel' was sent without an id" in host.end()[1]


def test_failed_turns(host):
    session = host.open(fake("acp"))
    for text, code, retryable, uncertain in [
        ("fail Rate limit reached", "agent_quota_exhausted", True, False),
        ("fail please log in", "agent_protocol_error", False, True),
        ("fail broken", "agent_protocol_error", False, True),
        ("stop cancelled", "agent_protocol_failed", False, True),
        ("die", "agent_connection_closed", False, True),
    ]:
        failure = host.failure("session/prompt", sessionId=session, text=text)
        assert (failure["code"], failure["retryable"], failure["uncertainEffect"]) == (
            code,
            retryable,
            uncertain,
        )
    failure = host.failure("session/prompt", sessionId=session, text="hi")
    assert (failure["code"], failure["uncertainEffect"]) == ("agent_connection_closed", False)
    assert host.call("session/close", sessionId=session) == {}
