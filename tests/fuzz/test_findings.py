"""What fuzzing found, made as small and plain as it can be."""

import pytest

from hutch.agents import catalog
from hutch.model.errors import HutchError
from hutch.terminal.keys import check_key
from hutch.terminal.queries import QueryFilter
from hutch.wire.framing import LineReader
from tests.terminal.support import splits


@pytest.mark.parametrize("data", [b"a\n12345\nb", b"a\n12345"])
def test_a_long_line_is_refused_wherever_it_stands_in_a_read(data):
    with pytest.raises(HutchError, match="longer than"):
        LineReader(4).lines(data)


@pytest.mark.parametrize("name", ["x" * 100_000, "C-" * 100_000 + "a"], ids=["long", "prefixes"])
def test_a_huge_key_name_is_refused_in_few_words(name):
    with pytest.raises(ValueError, match="unknown key") as caught:
        check_key(name)
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize("query", [b"\x1b[6n", b"\x05"])
def test_half_a_character_before_a_query_is_not_let_through_alone(query):
    for chunks in splits(b"a\xc3" + query):
        remover = QueryFilter()
        assert b"".join(map(remover.filter, chunks)) == b"a"
        assert remover.filter(b"b") == b"\xc3b"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("label" + ".a" * 2000 + " = 1", "more than 32 levels"),
        ("rpc.prompt.method = 'm'\nrpc.prompt.params" + ".a" * 2000 + " = 1", "more than 32 levels"),
        ("[rpc.prompt]\nmethod = 'm'\nparams = [nan]", "rpc.prompt.params[0]: nan is not a number"),
        (
            "[rpc.prompt]\nmethod = 'm'\nparams = 0x" + "f" * 5000,
            "rpc.prompt.params: the number is too large",
        ),
        ("volatile = '[[:alpha:]]'", "volatile: Possible nested set"),
    ],
    ids=["deep", "deep where any value goes", "nan", "huge number", "POSIX class"],
)
def test_a_value_that_cannot_be_used_is_a_fault_of_its_card_alone(tmp_path, text, fault):
    (tmp_path / "mine.toml").write_text(text)
    cards = catalog.load(str(tmp_path), check_key)
    assert fault in cards.faults["mine"].message
    assert cards.choose(None, ["codex"]).name == "codex"


def test_nor_does_naming_a_wrong_cards_programs_fail(tmp_path):
    (tmp_path / "mine.toml").write_text("programs" + ".a" * 2000 + " = 1")
    assert "mine" in catalog.load(str(tmp_path), check_key).faults
