"""The dialogs that come before the prompt, and what happens when hooks do not."""

import json

import pytest

WITH_DIALOGS = ["claude", "codex", "gemini"]


@pytest.mark.parametrize("agent", WITH_DIALOGS)
def test_a_prompt_waits_for_the_trust_dialog(stage, agent):
    stage.prepare(agent, trusted=False)
    stage.launch("-p", "mock:text:first")
    request = stage.request()
    assert (request["kind"], stage.record()["needs"]) == ("trust", "trust")
    assert stage.model.requests == []

    stage.cli("approve", "a", request["id"])

    assert stage.result({"id": 1})["reply"] == "MOCK_ANSWER first"


@pytest.mark.parametrize("agent", WITH_DIALOGS)
def test_trust_and_a_policy_need_nobody(stage, agent):
    stage.prepare(agent, trusted=False)
    stage.launch("--trust", "--on-request", "fail")
    stage.cli("wait", "a")

    turn = stage.ask("mock:tool:unattended")

    assert (turn["status"], turn["error"]["code"]) == ("failed", "needs_answer")
    assert not stage.made("unattended")
    assert stage.ask("mock:text:next")["reply"] == "MOCK_ANSWER next"


@pytest.mark.parametrize("agent", WITH_DIALOGS)
def test_a_login_needs_you(stage, agent):
    stage.prepare(agent, signed_in=False)
    stage.launch()
    assert stage.request()["kind"] == "auth"
    assert stage.send("mock:text:early")["status"] == "queued"


def switch_hooks_off(stage):
    if stage.agent == "claude":
        (stage.user_home / ".claude").mkdir(exist_ok=True)
        (stage.user_home / ".claude/settings.json").write_text(json.dumps({"disableAllHooks": True}))
    else:
        stage.argv += {"codex": ["--disable", "hooks"], "opencode": ["--pure"]}[stage.agent]


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_without_hooks_the_state_holds_and_the_silence_shows(stage, agent):
    stage.prepare(agent)
    stage.env |= {"TERM_PROGRAM": "tmux", "TMUX": "/nowhere,1,0"}
    switch_hooks_off(stage)
    stage.launch()

    turn = stage.ask("mock:tool:quiet", approve=True)

    assert turn["status"] == "done"
    assert turn["reply"] == (None if agent == "opencode" else "MOCK_TOOL_DONE quiet")
    cure = stage.silence()
    assert cure in stage.cli("ls").stdout
    assert bool(stage.record()["conversation"]) == (agent != "opencode")


def test_codex_runs_in_its_own_process_and_reports_quota(stage):
    stage.start("codex")
    stage.ask("mock:text:one")
    assert not [words for words in stage.commands() if "app-server" in words]
    assert [(each["name"], each["used_percent"]) for each in stage.record()["quota"]] == [("primary", 42)]


def test_opencode_keeps_the_users_own_inline_settings(stage, scratch):
    theirs = scratch / "theirs.js"
    theirs.write_text(
        f'export const P = async () => {{ await Bun.write("{scratch}/loaded", ""); return {{}} }}'
    )
    stage.prepare("opencode")
    stage.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"plugin": [theirs.as_uri()]})
    stage.launch()
    assert stage.ask("mock:text:both")["reply"] == "MOCK_ANSWER both"
    assert (scratch / "loaded").exists()
