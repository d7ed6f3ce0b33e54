"""The cards that this build ships."""

import os
import tomllib

import msgspec

from hutch.agents.card import Card
from hutch.model.errors import HutchError

_SHIPPED = os.path.join(os.path.dirname(__file__), "cards")


class Catalog:
    def __init__(self, cards: dict[str, Card]) -> None:
        self.cards = cards

    @property
    def markers(self) -> list[str]:
        return [marker for card in self.cards.values() for marker in card.markers]

    def choose(self, name: str | None, program: str) -> Card | None:
        """The card with this name, or else the one for this program's file name."""
        if name is None:
            wanted = os.path.basename(program)
            return next((card for card in self.cards.values() if wanted in card.programs), None)
        if name not in self.cards:
            raise HutchError("usage", f"there is no card {name!r}", f"the cards are {', '.join(self.cards)}")
        return self.cards[name]


def load() -> Catalog:
    cards = {}
    for file_name in sorted(os.listdir(_SHIPPED)):
        name = file_name.removesuffix(".toml")
        with open(os.path.join(_SHIPPED, file_name), "rb") as file:
            cards[name] = msgspec.convert({"name": name, **tomllib.load(file)}, Card)
    return Catalog(cards)
