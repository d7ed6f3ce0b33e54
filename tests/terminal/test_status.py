import base64

import pytest

from hutch.model.status import Status
from hutch.terminal.emulator import MAX_PENDING_STATUSES, Emulator
from hutch.terminal.status import MAX_RECORDS, parse_report
from tests.terminal.support import fed, splits


def reports(*bodies: str) -> bytes:
    return b"".join(b"\x1b]7501;%s\x1b\\" % body.encode() for body in bodies)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def ids(data: bytes) -> list[str]:
    return [record.id for record in fed(data).take_statuses()[-1]]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "state=blocked:app=claude-code:kind=permission:msg=dHJ1c3QgdGhpcyBmb2xkZXI=",
            Status(state="blocked", app="claude-code", kind="permission", message="trust this folder"),
        ),
        (" state = working : progress=40:title=aGk", Status(state="working", progress=40, title="hi")),
        ("state=idle:state=done:junk:other=1:app=a b:msg=", Status(state="done")),
        ("state=done:kind=auth:progress=5", Status(state="done")),
        ("state=blocked:kind=new:progress=101:id=a/b", Status(state="blocked", id="a/b")),
        ("state=error:msg=" + encoded("a\u202eb\u200b"), Status(state="error", message="ab")),
    ],
)
def test_a_report_is_read(body, expected):
    assert parse_report(body.encode()) == expected


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("app=x", "no state"),
        ("state=asleep", "unknown state"),
        ("state=idle:id=", "bad id"),
        ("state=clear:id=a//b", "bad id"),
        ("state=idle:id=" + "/".join("a" * 9), "bad id"),
        ("state=idle:app=" + "a" * 33, "app is too long"),
        ("state=idle:" + "k" * 17 + "=1", "key is longer"),
        ("state=idle:msg=A", "not base64"),
        ("state=idle:msg=/w==", "not base64"),
        ("state=idle:msg=" + encoded("a\x1b"), "control character"),
        ("state=idle:msg=" + encoded("a" * 2049), "msg is too long"),
        ("state=idle:x=" + "a" * 4075, "longer than 4096"),
        ("state=idle:x=" + "a" * 9000, "longer than 4096"),
    ],
    ids=lambda value: value[:24],
)
def test_a_malformed_report_changes_nothing_and_says_why(body, reason):
    emulator = fed(reports(body))
    assert emulator.take_statuses() == []
    [fault] = emulator.take_status_faults()
    assert reason in fault


def test_reports_prompts_and_resets_keep_their_order_however_they_are_cut():
    working, done = Status(state="working"), Status(state="done", id="a")
    prompt = b"\x1b]133;A\x1b\\"
    data = prompt + reports("state=working", "state=done:id=a") + b"\x1b]133;Ax\x07\x1b[!p" + prompt
    data += reports("state=working") + b"\x1b]133;A;k=v\x07\x1bc\x1bc"
    for chunks in splits(data):
        emulator = Emulator(20, 6)
        for chunk in chunks:
            emulator.feed(chunk)
        assert emulator.take_statuses() == [
            (working,),
            (working, done),
            (done,),
            (done, working),
            (done,),
            (),
        ]


def test_clearing_takes_a_subtree_or_everything():
    records = reports(*(f"state=idle:id={each}" for each in ("a", "a/b", "ab")), "state=idle")
    assert ids(records + reports("state=clear:id=a")) == ["ab", ""]
    assert ids(records + reports("state=clear")) == []


def test_a_record_takes_the_app_of_its_nearest_ancestor():
    data = reports("state=idle:app=root", "state=idle:id=a:app=sub", "state=idle:id=a/b/c", "state=idle:id=z")
    assert [record.app for record in fed(data).take_statuses()[-1]] == ["root", "sub", "sub", "root"]


def test_a_flood_keeps_the_newest():
    statuses = fed(reports(*(f"state=idle:id={n}" for n in range(300)))).take_statuses()
    assert len(statuses) == MAX_PENDING_STATUSES
    assert [record.id for record in statuses[-1]] == [str(n) for n in range(300 - MAX_RECORDS, 300)]
