"""The `hutch` command. Each command only translates between a terminal and the client."""
