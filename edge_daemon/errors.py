"""Failures that reach the user as a short message, never as a traceback."""


class HushcountError(Exception):
    """Says what is wrong, where, and what to do next."""

    exit_status = 1


class UsageError(HushcountError):
    """A bad config or argument. systemd does not restart on this status."""

    exit_status = 2


class Swappable(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "Refusing to listen: memory can't be locked and swap is on, so audio could reach the "
            "disk. Raise the lock limit (LimitMEMLOCK=infinity in the unit, or "
            "`ulimit -l unlimited`), or turn swap off (`swapoff -a`)."
        )


class Unsealed(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "Refusing to listen: the process that hears can't be sealed off from the network and "
            "the disk. It needs libseccomp (sudo apt install libseccomp2), Linux 5.9 or later, "
            "and a sandbox that allows the seccomp call."
        )
