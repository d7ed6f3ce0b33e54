"""Finds things in an agent's JSON messages by a card's rules, and fills in a card's templates."""

from collections.abc import Mapping
from typing import Any

from hutch.agents.protocols import Line, Where
from hutch.agents.reports import dig, expand


def meets(message: Any, where: Where | None) -> bool:
    return where is not None and all(
        bool(dig(message, path)) == wanted if isinstance(wanted, bool) else dig(message, path) == wanted
        for path, wanted in where.items()
    )


def value(message: Any, rule: Line | None) -> Any:
    return dig(message, rule.value) if rule and meets(message, rule.where) else None


def text(found: Any) -> str | None:
    if isinstance(found, list):
        return "".join(part for part in found if isinstance(part, str)) or None
    return found if isinstance(found, str) else None


def number(found: Any) -> float | None:
    return found if isinstance(found, int | float) and 0 <= found < 1e15 else None


def total(message: Any, paths: list[str]) -> float | None:
    numbers = [found for path in paths if (found := number(dig(message, path))) is not None]
    return sum(numbers) if numbers else None


def count(message: Any, paths: list[str]) -> int | None:
    return None if (found := total(message, paths)) is None else int(found)


def fill(template: Any, values: Mapping[str, str]) -> Any:
    """Every string in a JSON value, expanded once."""
    if isinstance(template, dict):
        return {key: fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    return expand(template, values) if isinstance(template, str) else template
