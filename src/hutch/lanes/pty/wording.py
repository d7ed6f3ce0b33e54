"""Words a request, from whichever of a status report, a hook and a dialog there are."""

from hutch.agents import sight
from hutch.agents.attention import Said
from hutch.agents.card import Answer
from hutch.agents.reports import Report
from hutch.agents.sight import SeenDialog
from hutch.lanes.base import ALLOW, DENY, Question
from hutch.model.records import Option

SUBMIT = Option("submit", "Submit", "choice")
_TRUST = Option(ALLOW.id, "Trust this folder", ALLOW.kind)  # which the agent remembers


def answers(dialog: SeenDialog) -> dict[Option, Answer]:
    """What can be chosen in this dialog, and the keys for it."""
    rule = dialog.rule
    choices = {
        Option(key, label, "choice"): Answer(keys=[key]) for key, label in sight.dialog_choices(dialog)
    }
    named = {SUBMIT: rule.submit, _TRUST if rule.kind == "trust" else ALLOW: rule.allow, DENY: rule.reject}
    return choices | {option: answer for option, answer in named.items() if answer}


def question(said: Said, report: Report | None, held: bool, dialog: SeenDialog | None) -> Question:
    """`said` is the program's own report. A hook that is `held` can be answered with no dialog."""
    reported = said.activity == "blocked"
    kind, title = said.kind if reported else None, said.detail if reported else ""
    options: list[Option] = []
    if report and report.is_question:
        # The dialog is drawn up to a second later, and numbers its choices in this order.
        options = [Option(str(number), label, "choice") for number, label in enumerate(report.choices, 1)]
        kind, title, options = "question", report.question or title, options + [DENY] * bool(options)
    elif report:
        kind, options = "permission", [ALLOW, DENY]
    if dialog and not held:
        kind = (kind if dialog.rule.only == "reported" else None) or dialog.rule.kind
        options = list(answers(dialog))
    if dialog and (not title or (dialog.rule.title and not held)):
        title = sight.dialog_title(dialog)
    shown = {"screen": "\n".join(sight.dialog_lines(dialog))} if dialog else None
    return Question(
        kind=kind or "question",
        title=title or (f"use {report.tool}" if report else "the program says that it is blocked"),
        tool=report.tool if report else None,
        input=report.input if report else shown,
        options=options,
    )
