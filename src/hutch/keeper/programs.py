"""Finds a session's program: on its PATH, or else among those that `hutch install` has put in the home."""

from collections.abc import Mapping

from hutch.agents import catalog
from hutch.agents.card import Card
from hutch.keeper.ledger import Ledger
from hutch.model.errors import HutchError
from hutch.process import environment
from hutch.store import installs
from hutch.wire.methods import Start


class Programs:
    def __init__(self, spec: Start, card: Card | None, ledger: Ledger) -> None:
        self._spec, self._card, self._ledger = spec, card, ledger

    def locate(self, argv: list[str], env: Mapping[str, str]) -> tuple[str, list[str], dict[str, str]]:
        """The file to execute, with its arguments and variables. An installed binary is hashed first."""
        spec, card = self._spec, self._card
        try:
            path = environment.find_program(argv[0], spec.cwd, env.get("PATH"))
            if not (found := installs.at(spec.home, path)):
                return path, argv, dict(env)
        except HutchError as error:
            if not (found := installs.find(spec.home, argv[0])):
                catalog.hint_at_install(error, argv[0], card)
                raise
        found.shelf.verify(installed := found.installed)
        self._ledger.note_install(found.shelf.name)
        carded = card and card.acp and card.acp.command
        if spec.lane == "acp" and not carded and "/" not in argv[0]:
            return found.path, [found.path, *installed.acp_args, *argv[1:]], installed.acp_env | dict(env)
        return found.path, [found.path, *argv[1:]], dict(env)
