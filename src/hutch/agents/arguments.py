"""The command line that an agent really gets: the user's, with a card's flags for hooks or for resuming."""

import os
import re
from collections.abc import Iterator, Sequence

from hutch.agents.card import Card, Launch
from hutch.agents.catalog import program_index
from hutch.agents.messages import expand


def _split(card: Card, command: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words up to the agent's own name, as in `npx claude`, and the agent's arguments."""
    named = (index for index, word in enumerate(command) if os.path.basename(word) in card.programs)
    end = next(named, program_index(command)) + 1
    return list(command[:end]), list(command[end:])


def _is_flag(word: str) -> bool:
    """A prompt may start with a dash, as a list does."""
    return bool(re.match(r"-[^\s=]+(=|\Z)", word))


def _groups(launch: Launch, arguments: list[str]) -> Iterator[tuple[str | None, list[str]]]:
    """Each flag with its values, and each other word under None."""
    words = list(arguments)
    known = {*launch.switches, *launch.lists, *launch.once, *launch.chooses_conversation}
    while words:
        word = words.pop(0)
        if word == "--":
            yield None, [word, *words]
            return
        if not _is_flag(word):
            yield None, [word]
            continue
        flag, joined, _ = word.partition("=")
        if flag[:2] in (*launch.once, *launch.chooses_conversation) and flag[2:] and flag not in known:
            flag, joined = flag[:2], flag[2:]  # `-pTEXT`
        room = 0 if joined or flag in launch.switches else len(words) if flag in launch.lists else 1
        group = [word]
        while words and len(group) <= room and not _is_flag(words[0]):
            group.append(words.pop(0))
        yield flag, group


def _own_args(launch: Launch, arguments: list[str]) -> list[str]:
    """Less the switches that the user gave too, since an agent may refuse one twice."""
    return [word for word in launch.args if not (word in launch.switches and word in arguments)]


def _fill(templates: list[str], conversation: str) -> list[str]:
    return [expand(template, {"id": conversation}) for template in templates]


def for_start(card: Card, command: Sequence[str], hook_flags: list[str]) -> tuple[list[str], str | None]:
    """The command, and the conversation's id if hutch chose it."""
    launch, (program, arguments) = card.launch, _split(card, command)
    # A bare word may be a subcommand, which would refuse the flag.
    chosen = any(flag in (None, *launch.chooses_conversation) for flag, _ in _groups(launch, arguments))
    conversation = _new_uuid() if launch.new_conversation and not chosen else None
    naming = _fill(launch.new_conversation, conversation) if conversation else []
    return [*program, *_own_args(launch, arguments), *hook_flags, *naming, *arguments], conversation


def for_resume(card: Card, command: Sequence[str], hook_flags: list[str], conversation: str) -> list[str]:
    """The user's options are kept. A prompt among the arguments is not given again."""
    launch, (program, arguments) = card.launch, _split(card, command)
    dropped = {*launch.chooses_conversation, *launch.once, *([] if launch.keeps_words else [None])}
    kept = [word for flag, group in _groups(launch, arguments) if flag not in dropped for word in group]
    return [*program, *_own_args(launch, arguments), *hook_flags, *_fill(launch.resume, conversation), *kept]


def _new_uuid() -> str:
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"
