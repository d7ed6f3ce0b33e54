"""agents."""

import os

import click

from hutch.agents import catalog
from hutch.agents.card import Card
from hutch.cli import describe, options, output
from hutch.model.errors import exit_status
from hutch.store import installs
from hutch.store.home import Home
from hutch.terminal.keys import check_key


def _tested(card: Card) -> bool:
    return all(rules.tested for rules in (card.acp, card.rpc, card.cli) if rules)


@click.command()
@options.json
def agents(as_json: bool) -> int:
    """List the agents that hutch has cards for, and which are installed. None of them is run.

    Your own cards go in ~/.config/hutch/cards; this also checks them.

    \b
    Example:
      hutch agents
    """
    found = catalog.load_for(os.environ, check_key)
    cards = [card for card in found.cards.values() if card.name not in found.faults]
    paths = {card.name: installs.which(Home().path, card.programs) for card in cards}
    if as_json:
        entries = [
            {
                "name": card.name,
                "label": card.label or card.name,
                "installed": paths[card.name] is not None,
                "path": paths[card.name],
                "lanes": card.lanes,
                "tested": _tested(card),
                "tested_version": card.version,
                "user_card": found.files.get(card.name),
            }
            for card in cards
        ]
        output.as_json(entries)
    else:
        rows: list[list[output.Styled]] = [
            [
                card.name,
                card.label or "-",
                " ".join(card.lanes),
                card.version or ("-" if _tested(card) else "not run"),
                describe.directory(path)
                if (path := paths[card.name])
                else ("no" * bool(card.programs) or "-", "faint"),
                describe.directory(found.files.get(card.name, "built in")),
            ]
            for card in cards
        ]
        output.table(("NAME", "AGENT", "LANES", "TESTED WITH", "INSTALLED", "CARD"), rows)
    for fault in found.faults.values():
        output.errors.report(fault)
    return max(map(exit_status, found.faults.values()), default=0)
