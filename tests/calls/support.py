import os
from pathlib import Path

import hutch
from tests.support import PATIENCE, python

# It reports each line that it reads as its status.
OBEDIENT = python("""
print("\\x1b]7501;state=idle\\aready")
while line := input():
    print(f"\\x1b]7501;state={line}\\a")
""")


def settings(text):
    path = Path(os.environ["XDG_CONFIG_HOME"], "hutch/config.toml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def obedient(name):
    session = hutch.run(OBEDIENT, name=name, size=(80, 24))
    session.wait("idle", timeout=PATIENCE)
    return session


def block(session):
    session.keys("Enter", text="blocked:kind=question")
    session.wait("blocked", timeout=PATIENCE)
