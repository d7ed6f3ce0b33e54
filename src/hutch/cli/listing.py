"""ls and inbox."""

import click

from hutch.cli import describe, options, output, overview
from hutch.client import listing


@click.command()
@click.option("-q", "--quiet", is_flag=True, help="Print names only.")
@options.where
@options.json
def ls(quiet: bool, where: list[listing.Condition], as_json: bool) -> None:
    """List the sessions, those that need you first.

    \b
    Example:
      hutch ls --where state=blocked
    """
    if quiet and as_json:
        raise options.refuse("-q and --json cannot be combined")
    overview.show(where, quiet=quiet, as_json=as_json)


@click.command()
@options.where
@options.json
def inbox(where: list[listing.Condition], as_json: bool) -> None:
    """List the open requests of all sessions, and what each would allow.

    \b
    Example:
      hutch inbox
    """
    requests = [request for record in overview.records(where) for request in record.requests]
    if as_json:
        output.as_json(requests)
    elif not requests:
        output.note("no open requests")
    else:
        entries = (
            f"{describe.request(each)}\n  {output.paint(describe.how_to_settle(each), 'faint')}"
            for each in requests
        )
        print(*entries, sep="\n\n")
