import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hutch.agents import messages, reports
from hutch.model.errors import HutchError
from tests.agents.support import SHIPPED, quick

HOOKS = SHIPPED["claude"].hooks
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["questions", "a"]), inner),
    max_leaves=4,
)


@pytest.mark.parametrize(
    ("path", "found"),
    [("a.0.b", 1), ("a.*.b", [1, 2]), ("a.9", None), ("a.b", None), ("text.*.b", "plain"), ("x.y", None)],
)
def test_dig(path, found):
    assert messages.dig({"a": [{"b": 1}, {}, {"b": 2}], "text": "plain"}, path) == found


def test_only_a_question_tool_has_choices():
    asked = {"questions": [{"question": "Which?", "options": [{"label": "Red"}]}]}
    for tool, choices in (("AskUserQuestion", ["Red"]), ("Bash", [])):
        report = reports.read(
            HOOKS, {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": asked}
        )
        assert (report.is_question, report.choices, report.input) == (bool(choices), choices, asked)


@pytest.mark.parametrize("conversation", ["--help", "../other", "a b", "a\n", "*", "a" * 201, 7])
def test_a_conversation_that_is_unfit_for_an_argument_or_a_file_name_is_refused(conversation):
    with pytest.raises(HutchError):
        reports.read(HOOKS, {"hook_event_name": "Stop", "session_id": conversation})


@quick
@given(
    st.dictionaries(st.sampled_from(["prompt", "tool_name", "tool_input", "usage", "hook_event_name"]), JSON)
)
def test_any_payload_is_read_or_refused(fields):
    with contextlib.suppress(HutchError):
        assert reports.read(HOOKS, {"hook_event_name": "Stop"} | fields).meaning == "stop"


@quick
@given(st.text(min_size=1) | st.just('"},"behavior":"allow" {message} \\1'))
def test_no_message_changes_a_denial(message):
    decision = json.loads(reports.decision(HOOKS, False, message))["hookSpecificOutput"]["decision"]
    assert decision == {"behavior": "deny", "message": message}


@pytest.mark.parametrize(
    "value",
    ["x" * 10**6, ["x"] * 10**6, dict.fromkeys(map(str, range(10**5)), 1), {"k" * 10**6: 1}],
    ids=["text", "list", "keys", "key"],
)
def test_an_input_of_any_shape_is_bounded_and_says_so(value):
    shown = json.dumps(reports.read(HOOKS, {"hook_event_name": "PreToolUse", "tool_input": value}).input)
    assert len(shown) < 500_000
    assert "[shortened" in shown


def test_an_input_too_deep_to_be_written_and_read_again_is_cut():
    deep = []
    for _ in range(5000):
        deep = [deep]
    payload = {"hook_event_name": "PreToolUse", "tool_input": {"command": "ls", "extra": deep}}
    shown = json.dumps(reports.read(HOOKS, payload).input)
    assert '"command": "ls"' in shown
    assert "[shortened" in shown
