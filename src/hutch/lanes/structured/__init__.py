"""The lanes with no terminal: `acp`, `rpc` and `cli`. The agent's own protocol says what it is doing."""
