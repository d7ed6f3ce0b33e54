"""The helper that agents call. It is copied into each session, so it needs the standard library alone."""
