"""What is particular to Claude Code."""

import json

from tests.support import alive, eventually


def test_the_users_settings_are_untouched_and_their_hooks_fire(stage, scratch):
    stage.prepare("claude")
    theirs, fired = scratch / "dotfiles.json", scratch / "fired"
    hook = {"type": "command", "command": f"touch {fired}"}
    theirs.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    link = stage.user_home / ".claude/settings.json"
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(theirs)
    before = theirs.read_bytes()

    stage.launch()
    assert stage.ask("mock:text:one")["reply"] == "MOCK_ANSWER one"
    eventually(fired.exists, "the user's own hook")
    stage.cli("stop", "a")

    assert link.readlink() == theirs
    assert theirs.read_bytes() == before


def test_an_interrupted_prompt_that_returns_to_the_box_is_not_glued_to_the_next(stage):
    stage.start("claude")
    turn = stage.send("mock:silent:early\nwith a second line")
    stage.heard("early", held=True)
    stage.cli("interrupt", "a")
    assert stage.result(turn)["status"] == "interrupted"
    stage.see("^❯.mock:silent:early\n  with a second line\n─")

    assert stage.ask("mock:text:next")["reply"] == "MOCK_ANSWER next"
    assert stage.heard("next").prompt == "mock:text:next"


def test_stop_ends_a_running_tool(stage):
    stage.start("claude")
    stage.send("mock:longtool:long")
    stage.cli("approve", "a", stage.request()["id"])
    tool = eventually(lambda: stage.processes("sleep 41"), "the tool")
    record = stage.record()

    stage.cli("stop", "a")

    assert not [pid for pid in (*tool, record["pid"], record["keeper_pid"]) if alive(pid)]


def test_a_one_off_prompt(stage):
    stage.prepare("claude")
    done = stage.cli("run", "--rm", "--wait", "-p", "mock:text:once", *stage.argv, env=stage.env)
    assert done.stdout == "MOCK_ANSWER once\n"
    assert stage.cli.json("ls") == []


def test_print_mode_is_not_held_up_by_the_hooks(stage):
    stage.prepare("claude")
    done = stage.cli("run", "--wait", "--timeout", 60, *stage.argv, "-p", "mock:tool:p", env=stage.env)
    assert "MOCK_TOOL_DONE p" in done.stdout
    assert not stage.made("p")


def test_ctrl_z_does_not_strand_it(stage):
    stage.start("claude")
    stage.cli("keys", "a", "C-z")
    assert stage.ask("mock:text:awake")["reply"] == "MOCK_ANSWER awake"
