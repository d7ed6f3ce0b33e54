"""A project to work in, and hosts in the settings."""

import json
import os
import subprocess
from pathlib import Path


def git(directory, *words):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    return subprocess.check_output(["git", *who, *words], cwd=directory, text=True)


def project(directory, **files):
    directory = Path(directory)
    for name, text in files.items():
        (directory / name).write_text(text)
    git(directory, "init", "-q", "-b", "main")
    git(directory, "add", ".")
    git(directory, "commit", "-qm", "begin")
    return directory


def set_hosts(*names):
    (folder := Path(os.environ["XDG_CONFIG_HOME"], "hutch")).mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(f"hosts = {json.dumps(names)}\n")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
