"""The files that users type: where they are, and reading them. A failure is a ValueError with the cause."""

import os
from collections.abc import Mapping
from typing import Any

from hutch.model.limits import MIB, TYPED_FILE_BYTES


def directory(environment: Mapping[str, str]) -> str:
    config = environment.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(config):
        config = os.path.join(environment.get("HOME") or os.path.expanduser("~"), ".config")
    return os.path.join(config, "hutch")


def read(path: str) -> str:
    """As editors on any system save it: with or without a byte order mark, and with any line ends."""
    try:
        with open(path, "rb") as file:
            data = file.read(TYPED_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(data) > TYPED_FILE_BYTES:
        raise ValueError(f"the file is larger than {TYPED_FILE_BYTES // MIB} MiB")
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8") from None


def parse_json(text: str) -> Any:
    import json

    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON: {error}" if text.strip() else "it is empty") from None
    except RecursionError:
        raise ValueError("the values are nested too deeply") from None


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib  # here, since `ls` mostly finds no settings to read

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("the values are nested too deeply") from None
