"""version."""

import sys

import click

from hutch.cli import options, output
from hutch.model.build import BUILD, OLDEST_PROTOCOL, PROTOCOL
from hutch.model.errors import HutchError
from hutch.model.records import ENDED, Record
from hutch.store.home import Home


def _on_other_builds() -> list[Record]:
    try:
        # As recorded, since a frozen keeper is listed as `lost` and yet runs its build.
        records = [stored.record for _, stored in Home().scan(lambda error: output.note(error.message))]
        live = [each for each in records if each.state not in ENDED and each.build != BUILD]
        return sorted(live, key=lambda record: record.created)
    except HutchError as error:  # this command is where one turns when nothing else works
        output.warn(error)
        return []


@click.command()
@options.json
def version(as_json: bool) -> None:
    """Print this build's version and protocol, and the live sessions that run another build.

    \b
    Example:
      hutch version --json
    """
    python = "{}.{}.{}".format(*sys.version_info)
    others = _on_other_builds()
    if as_json:
        ours = {"build": BUILD, "protocol": PROTOCOL, "oldest": OLDEST_PROTOCOL, "python": python}
        fields = ("id", "name", "build", "protocol")
        output.as_json(ours | {"other_builds": [{key: getattr(r, key) for key in fields} for r in others]})
        return
    print(f"hutch {BUILD} (protocol {PROTOCOL}, Python {python})")
    if others:
        print()
        output.table(("SESSION", "BUILD", "PROTOCOL"), [(r.name, r.build, str(r.protocol)) for r in others])
        sys.stdout.flush()
        output.note(
            "`hutch reload --all` moves them to this build, unless it has and they are still in a turn"
        )
