"""A list says when it leaves something out."""

import hutch
from tests.sandbox.support import write
from tests.support import PATIENCE


def listed(server, path):
    reply = server.call("GET", f"/api/{path}")
    return [each["name"] for each in reply.json], reply.headers["Hutch-Faults"]


def test_a_session_that_cannot_be_read_is_counted(cli, server):
    for name in "ab":
        hutch.run(["true"], name=name).wait(timeout=PATIENCE)
    assert listed(server, "sessions") == (["a", "b"], "0")
    (cli.folder("b") / "record.json").write_text("{")
    assert listed(server, "sessions") == listed(server, "sessions?where=name=a") == (["a"], "1")
    assert listed(server, "inbox") == ([], "1")


def test_the_agents_are_the_commands_and_a_wrong_card_is_counted(cli, scratch, server):
    assert server.get("agents") == cli.json("agents")
    names, faults = listed(server, "agents")
    assert "claude" in names and faults == "0"
    write(scratch / "config/hutch/cards/wrong.toml", "[")
    assert listed(server, "agents") == (names, "1")
