"""Records and requests in words."""

from hutch.model import words
from hutch.model.records import Record, Request
from hutch.model.text import one_line, safe, shorten

_REQUEST_LENGTH = 4000  # of what is shown of a request's input; --json has it all

_STATE_COLOURS = {"blocked": "yellow", "working": "cyan", "idle": "green", "lost": "red", "exited": "faint"}


def state(record: Record) -> tuple[str, str | None]:
    return words.state(record), _STATE_COLOURS.get(record.state)


def hooks(record: Record) -> str:
    if record.hooks != "silent":
        return record.hooks
    return f"silent, so replies and details may be missing; {record.hooks_cure}, then stop and resume it"


def request(asked: Request) -> str:
    """Every line of the agent's text is indented, so none can pass for a line of ours."""
    lines = [f"{asked.session}  {asked.id}  {asked.kind}: {one_line(shorten(asked.title, 300))}"]
    has_choices = any(option.kind == "choice" for option in asked.options)
    if (
        asked.kind == "question"
        and has_choices
        and isinstance(asked.input, dict)
        and "questions" in asked.input
    ):
        details = []  # the title and the choices say it all
    else:
        details = [] if asked.input in (None, {}) else list(words.input_fields(asked.input))
    for path, text in details:
        label = f"{one_line(path)}: " * bool(path)
        lines.append(f"    {label}" + safe(shorten(text, _REQUEST_LENGTH)).replace("\n", "\n      "))
    if any(option.kind not in ("allow_once", "reject_once") for option in asked.options):
        lines += [f"    [{one_line(option.id)}] {one_line(option.label)}" for option in asked.options]
    return "\n".join(lines)


def how_to_settle(asked: Request) -> str:
    kinds = {option.kind for option in asked.options}
    if "allow_once" in kinds:
        return f"hutch approve {asked.session} {asked.id} (or deny)"
    if "choice" in kinds:
        return f"hutch answer {asked.session} {asked.id} CHOICE"
    return f"hutch attach {asked.session}"
