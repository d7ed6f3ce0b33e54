"""How the address of a listening socket is reached and written."""

_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def reachable(address: str) -> str:
    """Where this machine connects to a socket that is bound to `address`, which may be a wildcard."""
    return _LOOPBACK.get(address, address)


def authority(name: str, port: int | None) -> str:
    """HOST[:PORT], as in a URL."""
    return (f"[{name}]" if ":" in name else name) + ("" if port is None else f":{port}")
