"""The version gate. Each side states its versions inside its first message, under the key `hutch`."""

from typing import Any

from hutch.model.build import OLDEST_PROTOCOL, PROTOCOL, VERSION
from hutch.model.errors import HutchError

KEY = "hutch"
OURS = {"protocol": PROTOCOL, "oldest": OLDEST_PROTOCOL, "build": VERSION}


def find_skew(stated: Any, *, we: str, they: str) -> HutchError | None:
    """The refusal, unless the two sides share a protocol. A peer that states nothing shares none."""
    theirs = "states no version"
    if isinstance(stated, dict):
        newest, oldest = stated.get("protocol"), stated.get("oldest")
        if isinstance(newest, int) and isinstance(oldest, int):
            if oldest <= PROTOCOL and newest >= OLDEST_PROTOCOL:
                return None
            theirs = f"is hutch {str(stated.get('build'))[:80]} (protocol {newest})"
    return HutchError(
        "version_skew",
        f"the {we} is hutch {VERSION} (protocol {PROTOCOL}), and the {they} {theirs}",
        "use the build that started the session, or `hutch stop` it and start it again",
    )
