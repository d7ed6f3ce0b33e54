"""Reads a screen's plain text by a card's rules."""

import re
from collections.abc import Callable, Mapping

from msgspec import Struct

from hutch.agents.card import Activity, Card, Dialog


class SeenDialog(Struct, frozen=True):
    """`fingerprint` stays the same while the selection moves and the text is wrapped anew."""

    name: str
    rule: Dialog
    text: str
    fingerprint: str


class Sight(Struct, frozen=True):
    """`draft` is what the input box holds, or None if the box is not on the screen."""

    dialog: SeenDialog | None = None
    draft: str | None = None
    activity: Activity | None = None


def find(pattern: str | None, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.MULTILINE) if pattern is not None else None


def squash(text: str) -> str:
    """The text without what wrapping changes: white space and box drawing."""
    return re.sub(r"[\s\u2500-\u259f]+", "", text)


def activity_in(rules: Mapping[Activity, str], text: str) -> Activity | None:
    return next((activity for activity, pattern in rules.items() if find(pattern, text)), None)


def read(card: Card, text: str, solid_text: Callable[[], str], *, reported: bool, starting: bool) -> Sight:
    """`solid_text` gives the screen without its faint cells. `reported`: the agent says it is blocked."""
    conditions = {None: True, "reported": reported, "starting": starting}
    rules = ((name, rule) for name, rule in card.dialogs.items() if conditions[rule.only])
    dialog = next(filter(None, (_dialog(card, name, rule, text) for name, rule in rules)), None)
    return Sight(dialog, _draft(card, text, solid_text), activity_in(card.screen, text))


def _dialog(card: Card, name: str, rule: Dialog, text: str) -> SeenDialog | None:
    if rule.start is not None and (starts := list(re.finditer(rule.start, text, re.MULTILINE))):
        text = text[starts[-1].start() :]
    if not all(find(pattern, text) for pattern in rule.when):
        return None
    steady = re.sub(card.volatile, "", text, flags=re.MULTILINE) if card.volatile else text
    return SeenDialog(name, rule, text, squash(steady))


def _draft(card: Card, text: str, solid_text: Callable[[], str]) -> str | None:
    if not (box := find(card.input.box, text)):
        return None
    draft = box["draft"].strip()
    if not draft or find(card.input.placeholder, draft):
        return ""
    # A suggestion is faint, but for its first character, which may be drawn as the cursor.
    first, last = text.count("\n", 0, box.start("draft")), text.count("\n", 0, box.end("draft"))
    solid = squash("".join(solid_text().split("\n")[first : last + 1]))
    faint = len(squash("".join(text.split("\n")[first : last + 1]))) - len(solid)
    return "" if faint and len(squash(draft)) - faint <= 1 else draft


def dialog_title(dialog: SeenDialog) -> str:
    if match := find(dialog.rule.title, dialog.text):
        return " ".join(match[match.lastindex or 0].split())
    return next(iter(dialog_lines(dialog)), dialog.name)


def dialog_lines(dialog: SeenDialog) -> list[str]:
    """The dialog's text without its frame."""
    lines = (re.sub(r"^[\s\u2500-\u259f]+|[\s\u2500-\u259f]+$", "", line) for line in dialog.text.split("\n"))
    return [line for line in lines if line]


def dialog_choices(dialog: SeenDialog) -> list[tuple[str, str]]:
    """The key and label of each choice."""
    matches = re.finditer(dialog.rule.choices, dialog.text, re.MULTILINE) if dialog.rule.choices else ()
    return list({match["key"]: match["label"].strip() for match in matches}.items())
