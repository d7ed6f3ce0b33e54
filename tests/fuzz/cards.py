"""What must hold for any card: it is refused with its fault named, or it can be used."""

import copy
import datetime
import functools
import tempfile
import tomllib
from pathlib import Path

from hutch.agents import catalog, messages
from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.terminal.keys import check_key

DEEP = functools.reduce(lambda inner, _: {"a": inner}, range(3000), {})  # as a dotted key makes it
ODD = [
    *(None, True, False, 0, -1, 2**64, 10**400, 0.5, float("nan"), float("inf"), datetime.date(2000, 1, 1)),
    *("", "\0", "\ud800", "(", "[[a]", "a{9999999999}", "(?P<draft>)", "(?a)(?u)", "../x", "Enter", "C-"),
    *([], [""], [[]], [{}], [1], {}, {"": ""}, {"\ud800": "x"}, {"a": {}}, {"method": "m"}, DEEP, [DEEP]),
]


def _use(card):
    assert card.lanes
    codec.encode(card)
    for call in (card.rpc.prompt, card.rpc.open) if card.rpc else ():
        messages.fill(call and call.params, {"prompt": "text"})


def card_file(data):
    """The user's file: a card of its own, or by the parity of its length one that overrides ours."""
    name = ("mine", "scripted")[len(data) % 2]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"{name}.toml").write_bytes(data)
        cards = catalog.load(folder, check_key)
    try:
        _use(cards.choose(name, ["program"]))
    except HutchError as error:
        assert error.code == "bad_config" and error.message.startswith(f"{folder}/{name}.toml: ")
        assert cards.choose(None, ["a program that no card can name\0"]) is None


def _places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from _places(value[key], (*path, key))


@functools.cache
def _shipped():
    texts = catalog.load(None, check_key).shipped
    tables = [tomllib.loads(texts[name]) for name in ("scripted", "claude", "codex", "gemini", "opencode")]
    return [(table, place) for table in tables for place in _places(table)]


def card_values(data):
    """Random bytes are seldom TOML. So here two bytes choose a place in our cards, and the rest its value."""
    table, (*path, last) = _shipped()[int.from_bytes(data[:2]) % len(_shipped())]
    table = {path[0]: copy.deepcopy(table[path[0]])} if path else {}
    choice = int.from_bytes(data[2:3])
    value = ODD[choice % len(ODD)] if choice < 200 else data[3:].decode(errors="surrogateescape")
    functools.reduce(lambda inner, key: inner[key], path, table)[last] = value
    try:
        _use(catalog.inline(table, check_key))
    except HutchError as error:
        assert error.code == "usage" and error.message.startswith("the card is wrong: ")
