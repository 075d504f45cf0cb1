"""Errors that a user can act on. Each message says what happened and what to do."""


class DemurError(Exception):
    """Bad usage, input or config. The command line prints the message and exits with 2."""


class Stopped(DemurError):
    """Work had to stop, as when the disk is full. An open case can be resumed. The exit code is 3."""
