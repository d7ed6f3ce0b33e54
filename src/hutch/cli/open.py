"""open: a session's folder in Zed or VS Code. All goes on their command lines, none in their settings."""

import os
import shutil
import subprocess
import tempfile
from urllib.parse import quote

import click

from hutch.cli import candidates, options, output
from hutch.client.remote import hosts
from hutch.client.session import get
from hutch.model import limits
from hutch.model.errors import HutchError

# Some distributions rename Zed's command, because ZFS has a daemon called `zed`.
_PROGRAMS = {"zed": ("zeditor", "zed"), "code": ("code",)}
_TITLES = {"zed": "Zed", "code": "VS Code"}
_QUOTED_BYTES = 1024


def _installed(editor: str) -> str | None:
    folders = (folder for folder in os.get_exec_path() if os.path.basename(folder.rstrip("/")) != "sbin")
    path = os.pathsep.join(folders)  # that daemon lives in sbin, and no editor does
    return next(filter(None, (shutil.which(name, path=path) for name in _PROGRAMS[editor])), None)


def _choose(wanted: str | None) -> tuple[str, str]:
    """The editor, and its program."""
    usual = f"{os.environ.get('VISUAL', '')} {os.environ.get('EDITOR', '')}".split()
    liked = [name for word in usual for name in _PROGRAMS if os.path.basename(word) in _PROGRAMS[name]]
    for editor in [wanted] if wanted else [*liked, *_PROGRAMS]:
        if program := _installed(editor):
            return editor, program
    missing = (
        f"{_TITLES[wanted]} (`{wanted}`) is not" if wanted else "neither Zed (`zed`) nor VS Code (`code`) is"
    )
    raise HutchError("start_failed", f"{missing} on the PATH", "install the editor and its shell command")


def _over_ssh(editor: str, host: str, folder: str) -> list[str]:
    destination = hosts.find(host).destination
    if destination is None:
        raise HutchError(
            "wrong_state",
            f"{host} is reached by a command, and an editor needs ssh",
            f"connect the editor to that machine yourself, and open {folder}",
        )
    if destination.startswith("ssh://"):
        authority = destination.removeprefix("ssh://").rstrip("/")
    else:
        user, at, name = destination.rpartition("@")
        bracketed = f"[{name}]" if ":" in name and not name.startswith("[") else name
        authority = quote(user, safe="") + at + quote(bracketed, safe="[:]")
    place = authority + quote(os.fsencode(folder))
    return [f"ssh://{place}"] if editor == "zed" else ["--folder-uri", f"vscode-remote://ssh-remote+{place}"]


def _launch(command: list[str]) -> None:
    """The editor's window outlives us, so it gets neither our streams nor our terminal's signals."""
    with tempfile.TemporaryFile() as said:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=said, stderr=said, start_new_session=True
            )
            status = process.wait(limits.EDITOR_SECONDS)
        except OSError as error:
            message = f"cannot run {command[0]}: {error.strerror}"
            raise HutchError("start_failed", message, "install the editor again") from None
        except subprocess.TimeoutExpired:
            output.note(f"{command[0]} has not returned, and is left running")
            return
        if status:
            said.seek(0)
            words = said.read(_QUOTED_BYTES).decode(errors="replace").strip()
            message = f"{command[0]} failed with status {status}" + (f": {words}" if words else "")
            raise HutchError("start_failed", message, "check that the editor starts from this terminal")


@click.command()
@click.argument("session", shell_complete=candidates.sessions)
@click.option(
    "--editor",
    type=click.Choice(list(_PROGRAMS)),
    help="Default: the one in $VISUAL or $EDITOR, else the first that is installed.",
)
@options.json
def open(session: str, editor: str | None, as_json: bool) -> None:
    """Open a session's workspace or directory in Zed or VS Code.

    For a session on another machine, the editor connects with its own ssh support.

    \b
    Example:
      hutch open big:fix --editor code
    """
    record = get(session).record()
    folder = record.workspace.path if record.workspace else record.cwd
    # Anything else would be read as an option, or as more of the host's name.
    if not folder.startswith("/") or "\0" in folder or not (record.host or os.path.isdir(folder)):
        message = f"the folder of {record.address} is not there: {folder}"
        raise HutchError("wrong_state", message, "if it was moved, open it in the editor yourself")
    editor, program = _choose(editor)
    command = [program, *(_over_ssh(editor, record.host, folder) if record.host else [folder])]
    if record.workspace and record.workspace.sandbox:
        output.note(
            "warning: the editor runs git and the project's tools in this clone, outside the sandbox, and "
            "the agent can have set them up to run anything; do not let the editor trust the folder"
        )
    _launch(command)
    if as_json:
        output.as_json({"editor": editor, "command": command})
