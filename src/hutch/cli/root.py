"""Finds the command, loading only its module, and turns failures into exit statuses."""

import gc
import os
import sys

import click

from hutch.cli import on_host, output
from hutch.client import remote
from hutch.model.errors import HutchError, exit_status

# In the order of the help page. Each module holds its commands under their own names.
COMMANDS = {
    "run": "run",
    "ls": "listing",
    "show": "listing",
    "attach": "attach",
    "send": "prompts",
    "keys": "screen",
    "screen": "screen",
    "wait": "wait",
    "inbox": "listing",
    "approve": "requests",
    "deny": "requests",
    "answer": "requests",
    "interrupt": "prompts",
    "stop": "manage",
    "rm": "manage",
    "resume": "resume",
    "reload": "reload",
    "rename": "manage",
    "meta": "manage",
    "resize": "screen",
    "log": "log",
    "report": "report",
    "exec": "workspace",
    "diff": "workspace",
    "forward": "forward",
    "open": "open",
    "agents": "agents",
    "install": "install",
    "serve": "serve",
    "sidecar": "sidecar",
    "mcp": "mcp",
    "bridge": "bridge",
    "version": "about",
    "doctor": "doctor",
    "completion": "completion",
    "demo": "demo",
}
COMPLETING = "_HUTCH_COMPLETE"  # set by the scripts of `hutch completion`
_BROKEN_PIPE = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name == "help":
            click.echo(ctx.get_help())
            ctx.exit()
        if cmd_name not in COMMANDS:
            import difflib

            similar = [
                f"; did you mean `{name}`?" for name in difflib.get_close_matches(cmd_name, COMMANDS, 1)
            ]
            ctx.fail(f"there is no command {cmd_name!r}{''.join(similar)}")
        module = __import__(f"hutch.cli.{COMMANDS[cmd_name]}", fromlist=[cmd_name])
        gc.freeze()
        gc.enable()
        return on_host.add_to(getattr(module, cmd_name))


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--version", is_flag=True, hidden=True)
@click.pass_context
def hutch(context: click.Context, version: bool) -> object:
    """Keep coding agents alive in sessions, and see which one needs you.

    A SESSION is a name, an id, or four or more characters of an id. With no command, this is
    the dashboard on a terminal, and otherwise `ls`.

    \b
    Example:
      hutch run -n fix claude
      hutch send fix "fix the failing test" --wait
    """
    if context.invoked_subcommand:
        remote.may_ask = os.isatty(0) and context.invoked_subcommand not in ("serve", "sidecar", "mcp")
        return None
    if not version and os.isatty(0) and os.isatty(1) and os.environ.get("TERM") != "dumb":
        from hutch.dash.app import show

        gc.freeze()
        gc.enable()
        return show()
    command = hutch.get_command(context, "version" if version else "ls")
    assert command is not None
    return context.invoke(command)


def _run(arguments: list[str]) -> int:
    if instruction := os.environ.get(COMPLETING):
        from click.shell_completion import shell_complete

        return shell_complete(hutch, {}, "hutch", COMPLETING, instruction)
    # Not `hutch.main()`, which prints errors in its own way and turns Ctrl-C into exit status 1.
    try:
        with hutch.make_context("hutch", list(arguments)) as context:
            status = hutch.invoke(context)
        return status if isinstance(status, int) else 0
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as problem:
        where = getattr(problem, "ctx", None)
        hint = f"see `{where.command_path if where else 'hutch'} --help`"
        error = HutchError("usage", " ".join(problem.format_message().split()), hint)
        if "extra argument" in error.message:
            error.hint = f"put quotes around text that has spaces; {hint}"
        output.errors.as_json |= "--json" in arguments
    except (KeyboardInterrupt, click.Abort):
        error = HutchError(
            "interrupted", "interrupted", "the sessions go on untouched; `hutch ls` lists them"
        )
    except HutchError as failure:
        error = failure
    except BrokenPipeError:
        return _BROKEN_PIPE
    except OSError as failure:
        error = HutchError("storage", str(failure), "check the file or stream that it names")
    except Exception as bug:
        error = HutchError("internal", f"hutch failed: {bug!r}", "report this as a bug, with the command")
    output.errors.report(error)
    return exit_status(error)


def dispatch(arguments: list[str]) -> int:
    output.set_up_streams()
    status = _run(arguments)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            status = status or _BROKEN_PIPE
        elif not status:
            status = 1
            output.errors.report(
                HutchError("storage", f"cannot write the result: {error.strerror}", "check where it is sent")
            )
    return status
