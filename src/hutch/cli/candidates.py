"""What a shell is offered when it completes an argument."""

from typing import TYPE_CHECKING

import click

from hutch.client import listing
from hutch.model.errors import HutchError
from hutch.model.records import Record
from hutch.model.text import one_line
from hutch.store.home import Home

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def sessions(_context: click.Context, _argument: click.Parameter, start: str) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    named = (record for record in _records() if record.name.startswith(start))
    return [CompletionItem(record.name, help=one_line(record.needs or record.state)) for record in named]


def requests(context: click.Context, _argument: click.Parameter, start: str) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    return [
        CompletionItem(request.id, help=one_line(request.title[:60]))
        for record in _records()
        for request in record.requests
        if context.params.get("session") in (record.name, record.id) and request.id.startswith(start)
    ]


def _records() -> list[Record]:
    try:
        return listing.records(Home())
    except HutchError:  # a shell is no place for the complaint
        return []
