import itertools
import random

import pytest

from hutch.terminal.emulator import Emulator
from hutch.terminal.queries import MAX_STRING, QueryFilter
from tests.terminal.support import fed, program, splits, state


def filtered(chunks: list[bytes]) -> bytes:
    return b"".join(map(QueryFilter().filter, chunks))


@pytest.mark.parametrize(
    "query",
    b"""\x1b[c \x1b[>0c \x1bZ \x1b[6n \x1b[?996n \x1b[?u \x1b[>q \x1b[?2026$p \x1b[14t \x1b[22;0t \x1b[?4m
    \x1b[>4;?m \x1b[?1;1S \x1b[?2048h \x1b[?2031h \x1b[?9001h \x05 \x1b]11;?\x07 \x1b]4;1;?\x1b\\
    \x1b]52;c;?\x07 \x1b]7501;?\x07 \x1b]99;i=1:p=?;\x1b\\ \x1b]1337;Capabilities\x07 \x1bP+q544e\x1b\\
    \x1bP$qm\x1b\\ \x1b_Gi=1,a=q;AAAA\x1b\\""".split(),
)
def test_a_query_is_removed_however_it_is_cut(query):
    for chunks in splits(b"a" + query + b"b"):
        assert filtered(chunks) == b"ab"


@pytest.mark.parametrize(
    "output",
    [
        *b"""\x1b[1;38:2::1:2:3m \x1b[?1049h \x1b[>1u \x1b[<u \x1b[u \x1b[>4;2m \x1b= \x1b(0 \x1bc \x1b[!p
        \x1b]2;why;?\x07 \x1b]8;;http://x/?a=?\x1b\\ \x1b]52;c;aGk=\x07 \x1b]7501;state=idle\x1b\\
        \x1b]99;;done\x1b\\ \x1b]11;#000000\x07 \x1bPq#0~\x1b\\""".split(),
        b"\x1b[5 q",
        "é終😀\x1b]2;終\x07".encode(),
    ],
)
def test_other_output_passes_whole_or_not_yet(output):
    for chunks in splits(output):
        assert filtered(chunks) == output
        assert fed(QueryFilter().filter(chunks[0])).unfinished() == b""


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (b"\x1b[?1004;2048;2004h", b"\x1b[?1004;2004h"),
        (b"\x1b[6\nn", b"\n"),
        (b"\x1b\r[c", b"\r"),
        (b"\x1b]11;?\x1b[m", b"\x1b[m"),
        (b"\x1b]2;t\x1b[c", b"\x1b]2;t\x1b\\"),
        (b"\x1b[6\x1b[cn", b"n"),
        (b"\x1b]4;1;?;2;red\x07", b"\x1b]4;2;red\x07"),
        (b"\x1b]10;?;red\x07", b"\x1b]11;red\x07"),
    ],
)
def test_mixed_and_broken_sequences_are_rewritten(output, expected):
    for chunks in splits(output):
        assert filtered(chunks) == expected


def test_a_long_string_passes_and_an_endless_one_is_dropped():
    block = b"A" * 4096
    clipboard = [b"\x1b]52;c;", *[block] * 100, b"\x07"]
    assert filtered(clipboard) == b"".join(clipboard)
    for start, filler, end in ((b"\x1b]52;c;", block, b"\x07"), (b"\x1b[", b"1" * 4096, b"m")):
        queries = QueryFilter(start)
        for _ in range(600):
            assert queries.filter(filler) == b""
            assert len(queries._held) <= MAX_STRING
        assert queries.filter(end + b"after") == b"after"


def generated_sequences():
    numbers = [
        b"",
        *(b"%d" % n for n in (*range(27), 996, 998, 2026, 2031, 2033, 2048)),
        b"1;1",
        b"1004;2048",
    ]
    finals = [bytes([final]) for final in range(0x30, 0x7F)]
    for parts in itertools.product(
        [b"", b"?", b">", b"=", b"<"], numbers, [b"", b"$", b" ", b'"'], finals[16:]
    ):
        yield b"\x1b[" + b"".join(parts)
    yield from (b"\x1b" + final + b"\x1b\\" for final in finals)
    bodies = (b"?", b"1;?", b"c;?", b"foreground=?", b"t=q", b"type=read;Lg==", b"type=write", b"x")
    for number, body in itertools.product((*range(140), 1337, 5522, 7501), bodies):
        yield b"\x1b]%d;%s\x07" % (number, body)
    for body in (b"P$qm", b"P$qr", b"P+q544e", b"P+q436f", b"_Ga=q,i=1;", b"_25a1;s"):
        yield b"\x1b" + body + b"\x1b\\"


def test_nothing_that_the_emulator_answers_gets_through():
    session, viewer, answered = Emulator(20, 6), Emulator(20, 6), 0
    for sequence in generated_sequences():
        session.feed(sequence)
        if session.take_replies():
            answered += 1
            viewer.feed(filtered([sequence]))
            assert viewer.take_replies() == b"", sequence
    assert answered > 100


def test_escape_soup_makes_no_viewer_speak_and_cuts_make_no_difference():
    pieces = [
        b"\x1b",
        b"\x1b[",
        b"\x1b]",
        *b"[ ] P _ \\ ? > ; 6 11 2048 $ c n h q u m \x07 \x18".split(),
        b"\n",
    ]
    pick = random.Random(0)
    for _ in range(1500):
        data = b"".join(pick.choices([*pieces, "é".encode()], k=20))
        output = filtered([data])
        assert filtered([data[at : at + 1] for at in range(len(data))]) == output, data
        assert fed(output).take_replies() == b"", data


@pytest.mark.parametrize("seed", range(20))
def test_filtering_changes_nothing_that_shows(seed):
    assert state(fed(filtered([program(seed)]))) == state(fed(program(seed)))
