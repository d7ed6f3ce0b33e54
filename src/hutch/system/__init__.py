"""What differs between Linux and macOS. Both modules offer the same functions."""

import sys

if sys.platform == "darwin":
    from hutch.system import darwin as host
else:
    from hutch.system import linux as host

__all__ = ["host"]
