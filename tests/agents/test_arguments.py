import shlex
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hutch.agents import arguments
from tests.agents.support import SHIPPED, quick


@pytest.mark.parametrize(
    ("name", "command", "resumed"),
    [
        ("claude", "claude --model opus 'fix it'", "claude HOOK --resume ID --model opus"),
        ("claude", "claude --verbose fix --model=opus it", "claude HOOK --resume ID --verbose --model=opus"),
        ("claude", "claude --add-dir a b -c", "claude HOOK --resume ID --add-dir a b"),
        ("claude", "claude -r old --fork-session -p fix", "claude HOOK --resume ID"),
        ("claude", "claude --resume --model opus -- --fix", "claude HOOK --resume ID --model opus"),
        ("claude", "claude -rold", "claude HOOK --resume ID"),
        (
            "claude",
            "claude --system-prompt '- be brief'",
            "claude HOOK --resume ID --system-prompt '- be brief'",
        ),
        ("claude", "npx -y claude fix", "npx -y claude HOOK --resume ID"),
        ("claude", "node cli.js fix", "node cli.js HOOK --resume ID"),
        ("codex", "codex resume --last -m big", "codex --no-daemon HOOK resume ID -m big"),
        ("gemini", "gemini -i '- fix this' --yolo", "gemini HOOK --resume ID --yolo"),
        ("gemini", "gemini -ifix --prompt='fix it' -m big", "gemini HOOK --resume ID -m big"),
        ("opencode", "opencode repo --prompt fix -s old", "opencode HOOK --session ID repo"),
    ],
)
def test_resume_keeps_options_and_drops_prompts(name, command, resumed):
    assert arguments.for_resume(SHIPPED[name], shlex.split(command), ["HOOK"], "ID") == shlex.split(resumed)


def test_a_new_conversation_is_named_unless_the_user_may_have_chosen_one():
    command, conversation = arguments.for_start(SHIPPED["claude"], ["claude", "--model", "opus"], ["HOOK"])
    assert command == ["claude", "HOOK", "--session-id", conversation, "--model", "opus"]
    assert uuid.UUID(conversation).version == 4
    for word in ("-c", "--resume=old", "-rold", "doctor"):
        assert arguments.for_start(SHIPPED["claude"], ["claude", word], []) == (["claude", word], None)


@quick
@given(st.lists(st.sampled_from(["--", "-", "", "-p", "-r", "--add-dir", "--x=y", "a b", "claude", "{id}"])))
def test_a_start_passes_the_users_arguments_on_untouched(words):
    command, conversation = arguments.for_start(SHIPPED["claude"], ["claude", *words], ["HOOK"])
    assert command == ["claude", "HOOK", *(["--session-id", conversation] if conversation else []), *words]
