"""The user's settings, in config.toml. None is needed."""

import os

from msgspec import Struct

from hutch.model import typed_files
from hutch.model.errors import HutchError


class Config(Struct, frozen=True):
    detach_key: str = "C-\\"
    next_key: str | None = None  # any default would be taken away from some program
    notify: str | None = None  # a line for /bin/sh


def path() -> str:
    return os.path.join(typed_files.directory(os.environ), "config.toml")


def wrong(problem: object) -> HutchError:
    keys = ", ".join(Config.__struct_fields__)
    return HutchError("bad_config", f"{path()}: {problem}", f"correct that file; its keys are {keys}")


def load() -> Config:
    if not os.path.lexists(path()):
        return Config()
    try:
        table = typed_files.parse_toml(typed_files.read(path()))
    except ValueError as error:
        quoting = "; write a backslash in single quotes, as in 'C-\\'" * ("string" in str(error))
        raise wrong(f"{error}{quoting}") from None
    for key, value in table.items():
        if key not in Config.__struct_fields__:
            raise wrong(f"{key[:80]}: there is no such setting")
        if not isinstance(value, str) or "\0" in value:
            raise wrong(f"{key}: it must be a string")
    return Config(**{key: value for key, value in table.items() if value})
