import os
import sys
from pathlib import Path

import hutch

SCRIPTED = [sys.executable, "-I", str(Path(hutch.__file__).parent / "agents/scripted.py")]


def settings(text):
    path = Path(os.environ["XDG_CONFIG_HOME"]) / "hutch/config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def agent(name="fix", on="far", **options):
    session = hutch.run(SCRIPTED, agent="scripted", name=name, on=on, **options)
    session.wait("idle")
    return session
