"""hutch for asyncio. What this module exports is public, and has the same name in `hutch`."""

from hutch.process.child_async import Process, spawn

__all__ = ["Process", "spawn"]
