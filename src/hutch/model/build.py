"""Which build this is. Constants, because `importlib.metadata` costs each keeper 2.5 MiB."""

VERSION = "0.1.0"

# The protocol grows by optional fields and new methods, which need no new number.
PROTOCOL = 1
OLDEST_PROTOCOL = 1
