"""A session's own copy of a project: making it, looking into it, and removing it without losing work."""
