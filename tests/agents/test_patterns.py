"""Text that an agent or a user can produce must not hold the keeper up in a card's pattern."""

import time

import pytest

from hutch.agents import sight
from hutch.lanes.pty.typist import pastes
from tests.agents.support import SHIPPED


def processor_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def test_an_error_of_many_indented_lines_is_read_at_once():
    text = "■ it broke" + "\n detail" * 24 + "\n• a later reply\n\n› "
    view = sight.View(text, text.count("\n"), lambda: text)
    assert processor_seconds(lambda: sight.read(SHIPPED["codex"], view, reported=False, starting=False)) < 0.5


@pytest.mark.parametrize("name", SHIPPED)
def test_a_prompt_with_a_long_word_is_padded_at_once(name):
    assert processor_seconds(lambda: pastes("@a$b" * 10_000 + " what is this?", SHIPPED[name].input)) < 0.5
