"""Key names, the detach key, kinds of input, and replies to the probe."""

import msgspec
import pytest

from hutch.terminal.detach import DetachScanner
from hutch.terminal.keyboard import InputReader
from hutch.terminal.keys import check_key, encode_key
from hutch.terminal.probe import PROBE, ProbeReader
from hutch.terminal.profile import Profile
from tests.terminal.support import fed, splits


@pytest.mark.parametrize(
    ("name", "legacy", "kitty", "xterm"),
    [
        ("a", b"a", b"a", b"a"),
        ("A", b"A", b"A", b"A"),
        ("-", b"-", b"-", b"-"),
        ("RETURN", b"\r", b"\r", b"\r"),
        ("Esc", b"\x1b", b"\x1b[27u", b"\x1b"),
        ("BSpace", b"\x7f", b"\x7f", b"\x7f"),
        ("S-Enter", b"\r", b"\x1b[13;2u", b"\x1b[27;2;13~"),
        ("BTab", b"\x1b[Z", b"\x1b[9;2u", b"\x1b[Z"),
        ("c-C", b"\x03", b"\x1b[99;5u", b"\x1b[27;5;99~"),
        ("C-Space", b"\0", b"\x1b[32;5u", b"\x1b[27;5;32~"),
        ("M-X", b"\x1bX", b"\x1b[120;4u", b"\x1b[27;4;88~"),
        ("M--", b"\x1b-", b"\x1b[45;3u", b"\x1b[27;3;45~"),
        ("C-M-Up", b"\x1b[1;7A", b"\x1b[1;7A", b"\x1b[1;7A"),
        ("F3", b"\x1bOR", b"\x1b[13~", b"\x1bOR"),
        ("S-F12", b"\x1b[24;2~", b"\x1b[24;2~", b"\x1b[24;2~"),
    ],
)
def test_a_key_is_encoded_as_the_program_asked(name, legacy, kitty, xterm):
    assert encode_key(name) == legacy
    assert encode_key(name, kitty_flags=1, modify_other_keys=True) == kitty
    assert encode_key(name, modify_other_keys=True) == xterm


def test_cursor_mode_and_the_higher_kitty_flags():
    assert (encode_key("Up"), encode_key("Up", application_cursor=True)) == (b"\x1b[A", b"\x1bOA")
    assert encode_key("Enter", kitty_flags=8) == b"\x1b[13u"
    assert encode_key("A", kitty_flags=31) == b"\x1b[97:65;2;65u"


@pytest.mark.parametrize("name", ["", "C-", "Entr", "F13", "X-a", "\ud800"])
def test_a_bad_key_is_named(name):
    with pytest.raises(ValueError) as error:
        check_key(name)
    assert repr(name) in str(error.value)


def scan(chunks: list[bytes], *, flush: bool = False, key: str = "C-\\") -> tuple[bytes, bool]:
    scanner, out = DetachScanner(key), b""
    for chunk in chunks:
        forward, detached = scanner.feed(chunk)
        out += forward
        if detached:
            return out, True
        if flush:
            out += scanner.flush()
    return out + scanner.flush(), False


@pytest.mark.parametrize(
    "key",
    b"\x1c \x1b[92;5u \x1b[92:124;5:1u \x1b[92;69u \x1b[92;133:2u \x1b[1105::92;5u \x1b[27;5;92~".split(b" "),
)
def test_the_detach_key_works_in_every_encoding_but_not_in_a_paste(key):
    paste = b"a\x1b[200~" + key + b"\x1b[201~"
    for chunks in splits(paste + key + b"rest"):
        assert scan(chunks) == (paste, True)
    for chunks in splits(paste):
        assert scan(chunks, flush=True) == (paste, False)


def test_other_input_is_forwarded_unchanged():
    data = b"\\\x1b[92u\x1b[92;7u\x1b[92;5:3u\x1b[192;5u\x1b[27;2;92~\x1b\x1b[A\x1b[9"
    for chunks in splits(data):
        assert scan(chunks) == scan(chunks, flush=True) == (data, False)


def test_a_lone_escape_is_held_until_flushed():
    scanner = DetachScanner()
    assert (scanner.feed(b"a\x1b"), scanner.pending) == ((b"a", False), True)
    assert (scanner.flush(), scanner.pending) == (b"\x1b", False)
    assert scanner.feed(b"b") == (b"b", False)


def test_the_detach_key_can_be_another_control_key():
    assert scan([b"\x1c\x1d"], key="C-]") == (b"\x1c", True)
    for key in ("a", "C-[", "C-Up"):
        with pytest.raises(ValueError, match="cannot be taken from programs"):
            DetachScanner(key)


KINDS = {
    "text": "a é 終 \n \x1b\r \x1b[97u \x1b[97:65;2u \x1b[13;2u \x1b[27;2;13~ \x1b[200~\r\x1b[201~",
    "backspace": "\x7f \x08 \x1b[127u \x1b[127;129:2u",
    "enter": "\r \x1b[13u \x1b[57414u \x1bOM",
    "escape": "\x1b \x1b[27u \x1b[27;1:1u",
    "interrupt": "\x03 \x1b[99;5u \x1b[1089::99;5u \x1b[27;5;99~",
    "kill": "\x15 \x1b[117;5u \x1b[27;5;117~",
    "other": "\t \x1b[A \x1bOA \x1b[3~ \x1bb \x1b[97;5u \x1b[1;2R \x1b[127;3u",
    "mouse": "\x1b[<0;1;1M \x1b[<64;1;1M \x1b[M!!! \x1b[32;1;1M",
    "passive": "\x1b[I \x1b[O \x1b[<35;1;1M \x1b[<0;1;1m \x1b[MC!! \x1b[97;1:3u \x1b[1;1:3A \x1b[57441;2u "
    "\x1b[?62;22c \x1b[5;1R \x1b[?997;1n \x1b[?1u \x1b]11;rgb:0/0/0\x1b\\ \x1bP>|x\x1b\\",
}


@pytest.mark.parametrize(
    ("kind", "data"), [(kind, each.encode()) for kind, inputs in KINDS.items() for each in inputs.split(" ")]
)
def test_input_is_classified(kind, data):
    assert InputReader().feed(data) == [(kind, 1)]
    # Before its third byte, a sequence cannot be told from Esc or an Alt key.
    for cut in range(3 if data.startswith(b"\x1b") else 1, len(data)):
        reader = InputReader()
        assert reader.feed(data[:cut]) + reader.feed(data[cut:]) == [(kind, 1)]


def test_a_paste_is_text_however_it_is_cut():
    for chunks in splits(b"\x1b[200~a\r\x03\x1b[Ab\x1b[201~\r"):
        reader = InputReader()
        kinds = [kind for chunk in chunks for kind, count in reader.feed(chunk) for _ in range(count)]
        assert kinds[chunks[0] == b"\x1b" :] == ["text"] * 7 + ["enter"]
        assert not reader.in_paste


def test_runs_are_counted():
    reader = InputReader()
    assert reader.feed(b"abc\x7f\x7f\x1b") == [("text", 3), ("backspace", 2), ("escape", 1)]
    assert reader.feed(b"x\x1b[200~" + b"y\r" * 2_500_000) == [("text", 5_000_001)]
    assert reader.in_paste


REPLIES = b"\x1b]10;rgb:ffff/8080/0000\x1b\\a\x1b]11;rgb:1/22/333\x07\x1b[A\x1b[?0u\x1b[5;3R\x1b[?62;22cb"


def test_replies_are_told_from_typing_however_they_are_cut():
    expected = Profile(
        foreground="#ff8000", background="#112233", kitty_keyboard=True, cursor_row=4, cursor_col=2
    )
    for chunks in splits(REPLIES):
        reader = ProbeReader()
        for chunk in chunks:
            reader.feed(chunk)
        assert (reader.done, reader.profile(), reader.typed) == (True, expected, b"a\x1b[Ab")
    assert msgspec.json.decode(msgspec.json.encode(expected), type=Profile) == expected


def test_the_probe_asks_for_all_that_a_profile_holds():
    reader = ProbeReader()
    reader.feed(fed(PROBE).take_replies())
    assert reader.done and None not in msgspec.structs.astuple(reader.profile())


def test_a_terminal_that_answers_only_the_last_query_has_no_kitty_keyboard():
    reader = ProbeReader()
    reader.feed(b"\x1b[?1;2c")
    assert reader.profile() == Profile(kitty_keyboard=False)


def test_late_replies_are_not_typed_and_escape_does_not_wait():
    reader = ProbeReader()
    assert reader.strip(b"\x1b") == b"\x1b"
    reader.feed(REPLIES[:9])
    assert reader.strip(REPLIES[9:]) == b"a\x1b[Ab"
    assert reader.strip(b"\x1b[1;2R") == b"\x1b[1;2R"
