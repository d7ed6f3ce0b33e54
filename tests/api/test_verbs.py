"""The verbs that are about the machine, the editor and reports, against what their commands print."""

import datetime
import json
import signal
from pathlib import Path

import msgspec
import pytest

import hutch
from tests.core.support import raises
from tests.install.conftest import site  # noqa: F401 - a fixture
from tests.remote.test_open import Editors
from tests.sandbox.support import write
from tests.support import PATIENCE, python


def as_json(result):
    return json.loads(msgspec.json.encode(result))


def test_results_are_frozen_and_have_the_fields_of_json(cli, scratch, monkeypatch, capfd):
    monkeypatch.setenv("PATH", str(scratch / "nothing"))  # or the doctor would run this machine's agents
    version, agents, diagnosis = hutch.version(), hutch.list_agents(), hutch.doctor(bundle=True)
    assert capfd.readouterr() == ("", "")
    assert as_json(version) == cli.json("version") and version.build in repr(version)
    assert as_json(agents) == cli.json("agents")
    assert [(each.check, each.code) for each in diagnosis.findings] == [
        (each["check"], each["code"]) for each in cli.json("doctor")["findings"]
    ]
    assert list(Path.cwd().iterdir()) == [Path(diagnosis.bundle)]
    for result in (version, agents[0], diagnosis, diagnosis.findings[0]):
        with pytest.raises(AttributeError):
            setattr(result, result.__struct_fields__[0], None)


def test_a_wrong_card_hides_no_other(cli, scratch, caplog):
    before = hutch.list_agents()
    write(scratch / "config/hutch/cards/wrong.toml", "[")
    assert hutch.list_agents() == before
    assert "wrong.toml" in caplog.text


def test_install_and_uninstall(cli, site, capfd):  # noqa: F811
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    words = site.lock()
    made = hutch.install("tool", lock=Path("lock.json"))
    assert not made.cached and hutch.install("tool", lock="lock.json").cached
    assert as_json(hutch.install("tool", lock="lock.json")) == cli.json("install", *words)
    assert not hutch.install("tool", lock="lock.json", force=True).cached
    assert as_json(hutch.list_installs()) == cli.json("install", "--list") != []
    hutch.run([made.executable, "runs"]).wait(match="tool runs", timeout=PATIENCE)
    hutch.uninstall("tool", force=True)
    assert hutch.list_installs() == []
    with raises("not_found"):
        hutch.uninstall("tool")
    assert capfd.readouterr() == ("", "")
    assert handlers == [signal.getsignal(number) for number in signal.valid_signals()]


REPORTER = """
import datetime, pathlib, hutch
(path := pathlib.Path("out.txt")).touch()
hutch.report("preview", "http://localhost:5173", label="app")
hutch.report("artifact", path)
hutch.report("quota", "weekly", used_percent=42, resets_at=datetime.datetime(2027, 1, 4, tzinfo=datetime.UTC))
hutch.report("state", "blocked", kind="question", message="Deploy?")
input()
"""


def test_a_program_reports_about_its_session(cli):
    record = hutch.run(python(REPORTER)).wait("blocked", timeout=PATIENCE)
    assert (record.needs, record.requests[0].title) == ("question", "Deploy?")
    assert as_json(record.previews) == [{"label": "app", "url": "http://localhost:5173"}]
    assert as_json(record.artifacts) == [{"label": "out.txt", "path": str(Path("out.txt").resolve())}]
    [quota] = record.quota
    assert (quota.name, quota.used_percent, quota.resets_at[:19]) == ("weekly", 42, "2027-01-04T00:00:00")


def test_the_editor_and_the_recording(cli, scratch, monkeypatch):
    session = hutch.run(["echo", "hello"], name="a", record=True)
    session.wait(timeout=PATIENCE)
    assert session.recording().decode() == cli("log", "a", "--cast").stdout
    assert b"hello" in session.recording().partition(b"\n")[2]
    with raises("wrong_state"):
        hutch.run(["true"]).recording()
    (editors := Editors(scratch)).install("zed", "code")
    for name, value in editors.env.items():
        monkeypatch.setenv(name, value)
    assert session.open().editor == "zed"
    opened = session.open("code")
    assert editors.opened() == ["code", str(Path.cwd())]
    assert as_json(opened) == cli.json("open", "a", "--editor", "code")
    for wrong in ("vim", "", ["zed"]):
        with raises("usage"):
            session.open(wrong)


def test_wrong_arguments_are_refused_before_anything_is_done(cli, monkeypatch):
    for name in ("HUTCH_CALLBACK", "HUTCH_REPORT_URL", "HUTCH_REPORT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    lock = {"lock": "absent.json"}  # so that a missed refusal downloads nothing
    for function, arguments, options in [
        (hutch.doctor, [], {"bundle": "no"}),
        (hutch.install, [None], lock),
        (hutch.install, ["../tool"], lock),
        (hutch.install, ["tool"], {"lock": 0}),
        (hutch.install, ["tool"], {"lock": "a\0"}),
        (hutch.install, ["tool"], lock | {"registry": "https://127.0.0.1:0"}),
        (hutch.install, ["tool"], lock | {"platform": 1}),
        (hutch.install, ["tool"], lock | {"base_url": b"x"}),
        (hutch.install, ["tool"], lock | {"allow_unverified": "no"}),
        (hutch.uninstall, [b"tool"], {}),
        (hutch.uninstall, ["tool"], {"force": "no"}),
        (hutch.report, [[], "idle"], {}),
        (hutch.report, ["state", "asleep"], {}),
        (hutch.report, ["state", "idle"], {"kind": "auth"}),
        (hutch.report, ["state", "blocked"], {"kind": "whim"}),
        (hutch.report, ["state", "idle"], {"message": 1}),
        (hutch.report, ["state", "idle"], {"label": "a"}),
        (hutch.report, ["state", "idle"], {"token": "alone"}),
        (hutch.report, ["preview", None], {}),
        (hutch.report, ["artifact", "absent"], {}),
        *(
            (hutch.report, ["quota", "a"], {"used_percent": used})
            for used in (None, "1", True, 101, 10**5000, float("nan"))
        ),
        *(
            (hutch.report, ["quota", "a"], {"used_percent": 1, "resets_at": moment})
            for moment in (0, "soon", datetime.datetime(2027, 1, 4))
        ),
    ]:
        with raises("usage") as caught:
            function(*arguments, **options)
        assert "absent.json" not in caught.value.message, options
    with raises("wrong_state"):
        hutch.report("state", "idle")
    assert not cli.home.exists() and not list(Path.cwd().iterdir())
