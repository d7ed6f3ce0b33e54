"""JSON for the wire and the files.

msgspec refuses lone surrogates in both directions. JavaScript agents emit them, and Python uses them for
file names and arguments that are not UTF-8, so those messages take the standard library's slower path.
"""

from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


def encode(value: object) -> bytes:
    """One line of JSON, without the newline."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        import json

        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def decode(data: bytes) -> Any:
    """Plain values. Raises ValueError for what is not JSON."""
    try:
        try:
            return _decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            import json

            return json.loads(data.decode(errors="replace"))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
