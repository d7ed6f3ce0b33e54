"""bridge."""

import click

from hutch.client.remote import far_calls


@click.command()
def bridge() -> int:
    """Serve another machine's hutch, which starts this through ssh.

    \b
    Example:
      ssh box hutch bridge
    """
    return far_calls.main()
