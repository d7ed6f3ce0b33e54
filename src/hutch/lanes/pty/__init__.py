"""The terminal lane: the agent's own interface on a PTY, read and typed into as a person would."""
