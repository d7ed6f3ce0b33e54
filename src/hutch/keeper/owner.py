"""The process that an owned session does not outlive."""

import asyncio
from collections.abc import Callable

from hutch.model.errors import HutchError
from hutch.system import host


class Owner:
    """One descriptor, which turns readable when the last thread of that very process has ended.

    The owner holds nothing, so there is nothing for its forked children to inherit and keep open.
    """

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def of(cls, starter: int) -> "Owner":
        """Before the commit, which only a live starter sends: that proves that the pid was still its own."""
        try:
            return cls(host.exit_descriptor(starter))
        except OSError as error:
            raise HutchError(
                "start_failed",
                f"cannot watch the session's owner, process {starter}: {error.strerror}",
                "owned sessions need macOS, or Linux 5.3 or later with `pidfd_open` allowed",
            ) from None

    def on_death(self, callback: Callable[[], None]) -> None:
        """Call it once, also if the owner is dead already. The descriptor stays open."""
        loop = asyncio.get_running_loop()

        def died() -> None:
            loop.remove_reader(self.descriptor)
            callback()

        loop.add_reader(self.descriptor, died)
