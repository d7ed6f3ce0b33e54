"""completion."""

import click
from click.shell_completion import get_completion_class

from hutch.cli.root import COMPLETING


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]), metavar="SHELL")
def completion(shell: str) -> None:
    """Print the script with which bash, zsh or fish completes commands, options and sessions.

    \b
    Example:
      eval "$(hutch completion bash)"      # in ~/.bashrc
      eval "$(hutch completion zsh)"       # in ~/.zshrc, after compinit
      hutch completion fish | source       # in ~/.config/fish/config.fish
    """
    kind = get_completion_class(shell)
    assert kind is not None
    print(kind(click.get_current_context().find_root().command, {}, "hutch", COMPLETING).source())
