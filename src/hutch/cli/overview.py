"""What `ls` prints. It needs no click, whose import would be a third of the command's time."""

import sys
from collections.abc import Sequence

from hutch.cli import describe, output
from hutch.client import listing
from hutch.model.records import ENDED, Record
from hutch.store.home import Home

_COMMAND_LENGTH = 40


def records(where: Sequence[listing.Condition]) -> list[Record]:
    return listing.everywhere(Home(), where, output.warn)


def _row(record: Record) -> list[output.Styled]:
    command = describe.command(record)
    if len(command) > _COMMAND_LENGTH:
        command = command[: _COMMAND_LENGTH - 3] + "..."
    return [
        (record.address, "bold" if record.needs else None),
        describe.state(record),
        (record.needs, "red" if record.needs == "failed" else "yellow") if record.needs else "-",
        describe.age(record.changed),
        record.agent or "-",
        record.cwd if record.host else describe.directory(record.cwd),
        command,
    ]


def show(where: Sequence[listing.Condition] = (), *, quiet: bool = False, as_json: bool = False) -> None:
    found = records(where)
    if as_json:
        output.as_json(found)
    elif quiet:
        sys.stdout.writelines(f"{record.address}\n" for record in found)
    elif not found:
        output.note("no session matches" if where else "no sessions; start one with `hutch run claude`")
    else:
        header = ("NAME", "STATE", "NEEDS", "FOR", "AGENT", "DIRECTORY", "COMMAND")
        output.table(header, [_row(record) for record in found])
        for record in found:
            if record.hooks == "silent" and record.state not in ENDED:
                output.result(f"{record.address}: hooks: {describe.hooks(record)}")
