"""The user's own cards, through the command."""

import hutch
from tests.support import PATIENCE, python


def test_agents_lists_cards_and_what_is_installed(cli, fake, cards, programs):
    listed = {entry["name"]: entry for entry in cli.json("agents", env={"PATH": str(programs)})}
    assert {"claude", "codex", "gemini", "opencode"} < set(listed)
    assert (listed["claude"]["installed"], listed["claude"]["user_card"]) == (False, None)
    assert listed["fake"]["path"] == str(programs / "fake")
    assert (listed["fake"]["user_card"], listed["fake"]["lanes"]) == (str(cards / "fake.toml"), ["pty"])
    assert "Fake agent" in cli("agents").stdout


def test_a_card_overrides_one_rule_and_removes_another(cli, cards):
    (cards / "gemini.toml").write_text("input.box = false\n[title]\nworking = '^toiling'\nblocked = false\n")
    titles = python("while True: print(f'\\x1b]0;{input()}\\a')")
    session = hutch.run(titles, agent="gemini", env={"GEMINI_CLI_HOME": "."})
    for title, state in (("toiling", "working"), ("◇ Ready", "idle"), ("✋ Action", "unknown")):
        session.keys("Enter", text=title)
        session.wait(state, timeout=PATIENCE)


def test_a_wrong_card_stops_only_the_runs_that_need_it(cli, fake, cards, programs):
    (cards / "fake.toml").write_text("[title]\nworking = '('\n")
    fault = f"{cards}/fake.toml: title.working"
    for command in (["fake"], ["--agent", "fake", "cat"], ["sh", programs / "fake"]):
        assert fault in cli("run", "-d", *command, status=2).stderr
    assert hutch.sessions() == []
    assert fault in cli("run", "-d", "cat").stderr
    assert fault in cli("run", "--wait", "true").stderr
    listing = cli("agents", status=2)
    assert (fault in listing.stderr, "claude" in listing.stdout) == (True, True)
    assert "claude" in cli.error("run", "-d", "--agent", "nobody", "cat", status=2)["hint"]
