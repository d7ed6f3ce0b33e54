"""bridge."""

import click

from hutch.client.remote import far_calls


@click.command(hidden=True)
def bridge() -> int:
    """Serve another machine's hutch on standard input and output. It is started through ssh.

    \b
    Example:
      ssh box hutch bridge
    """
    return far_calls.main()
