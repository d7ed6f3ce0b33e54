"""Terminal bytes in and out: the emulator, repaints, queries, keys and status reports. No I/O, no clock."""
