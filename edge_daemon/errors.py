"""Failures that reach the user as a short message, never as a traceback."""


class HushcountError(Exception):
    """Says what is wrong, where, and what to do next."""

    exit_status = 1


class UsageError(HushcountError):
    """A bad config or argument. systemd does not restart on this status."""

    exit_status = 2
