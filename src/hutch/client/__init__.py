"""The Python API: finds, starts and calls keepers. Each verb is written here once."""
