"""The web page on real agents."""

import re

import pytest
from playwright.sync_api import expect

from tests.page.support import PHONE, Site, chromium, rows, shown_events
from tests.support import eventually


@pytest.fixture
def site(stage):
    with chromium() as browser:
        yield (site := Site(stage.cli, browser))
        site.close()


def test_a_phone_approves_types_and_outlives_the_server(stage, site):
    stage.start("claude")
    page = site.open(**PHONE)

    turn = stage.send("mock:tool:phone")
    expect(page.locator(".request .command")).to_contain_text("made-phone.txt")
    assert not stage.made("phone")
    page.get_by_role("button", name="Approve").tap()
    assert stage.result(turn)["reply"] == "MOCK_TOOL_DONE phone"
    assert stage.made("phone")

    page.locator('#list [data-name="a"]').tap()
    screen = page.locator(".xterm-rows")
    expect(screen).to_contain_text("MOCK_TOOL_DONE phone")
    page.locator(".xterm-screen").tap()
    page.keyboard.type("mock:hold:typed")
    expect(screen).to_contain_text("mock:hold:typed")
    page.keyboard.press("Enter")
    assert stage.heard("typed", held=True).prompt == "mock:hold:typed"
    assert stage.record()["size"] == [120, 40]

    page.get_by_role("button", name="Transcript").tap()
    expect(page.locator(".asked").last).to_have_text("mock:hold:typed")
    site.kill()
    expect(page.locator("#stale")).to_be_visible()
    stage.model.release("typed")
    assert stage.result({"id": 2})["status"] == "done"
    turn = stage.send("mock:tool:away")
    stage.request()
    site.start()
    expect(page.locator(".request .command")).to_contain_text("made-away.txt")
    page.get_by_role("button", name="Approve").tap()
    assert stage.result(turn)["status"] == "done"

    expect(page.get_by_text("turn 3 done")).to_be_visible()
    expect(page.locator(".asked")).to_have_text(["mock:tool:phone", "mock:hold:typed", "mock:tool:away"])
    replies = ["MOCK_TOOL_DONE phone", "MOCK_ANSWER typed", "MOCK_TOOL_DONE away"]
    expect(page.locator(".said")).to_have_text(replies)
    firsts = {}  # a turn has a row when it starts and one when it ends
    for event in stage.cli.events("a"):
        if event["type"] in ("tool", "request", "answer", "notice"):
            firsts[event["seq"]] = event["seq"]
        elif event["type"] == "turn" and event["turn"]["status"] != "queued":
            firsts.setdefault((event["turn"]["id"], event["turn"]["status"]), event["seq"])
    assert shown_events(page) == list(firsts.values())


def test_the_history_of_codex_has_no_holes(stage, site):
    stage.prepare("codex")
    stage.launch("--size", "80x16", arguments=["--no-alt-screen"])
    stage.wait("idle")
    page = site.open("a")
    expect(page.get_by_text("Connecting…")).to_be_hidden()

    for number in range(2):
        stage.ask(f"mock:say:turn{number}")
    stage.ask("mock:tool:last", approve=True)

    def is_whole():
        kept = stage.cli("screen", "a", "--history", 1000).stdout
        return "\n".join(rows(page)).split() == kept.split() and kept

    for _joined in ("before", "after"):
        expect(page.locator(".xterm-rows")).to_contain_text("MOCK_TOOL_DONE last")
        kept = eventually(is_whole, "the page's history to be the keeper's")
        assert len(re.findall("Trust this folder", kept)) == 2
        assert len(kept.splitlines()) > 3 * 16
        page.get_by_role("button", name="Details").click()
        page.get_by_role("button", name="Terminal").click()
