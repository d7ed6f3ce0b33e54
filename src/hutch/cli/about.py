"""version."""

import sys

import click

from hutch.cli import options, output
from hutch.model.build import OLDEST_PROTOCOL, PROTOCOL, VERSION


@click.command()
@options.json
def version(as_json: bool) -> None:
    """Print this build's version and protocol.

    \b
    Example:
      hutch version --json
    """
    python = "{}.{}.{}".format(*sys.version_info)
    if as_json:
        output.as_json({"build": VERSION, "protocol": PROTOCOL, "oldest": OLDEST_PROTOCOL, "python": python})
    else:
        print(f"hutch {VERSION} (protocol {PROTOCOL}, Python {python})")
