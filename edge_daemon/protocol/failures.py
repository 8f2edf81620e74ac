"""Why a window has no count. The ear raises one of these, and the sensor raises the same again.

Once an ear listens, only a failure's kind and its `detail` cross the pipe, because a message
could quote samples. The sensor words it from `advice`.
"""

from pathlib import Path

from edge_daemon.errors import HushcountError, UsageError

# A microphone that sends nothing for this long is lost.
STALL_S = 3.0
EAR_FILES = sorted(Path(__file__).parents[1].glob("ear/*.py"))
LINES_PER_FILE = 1000


class HearingFailure(Exception):
    advice = ""

    def __init__(self, message: str = "", *, source: str = "", detail: int = 0) -> None:
        """`source` is the name of the microphone or the recording."""
        self.detail = detail
        super().__init__(message or self._worded(source))

    def _worded(self, source: str) -> str:
        return self.advice.format(source=source, detail=self.detail)


class Deaf(HearingFailure):
    """The room goes offline, and its status gives `reason`."""

    reason: str


class NoSignal(Deaf):
    reason = "no_signal"
    advice = (
        "The input is digital silence, or only ticks, hum, stuck bits or broken samples. "
        "Check that the microphone is not muted or broken."
    )


class NoMicrophone(Deaf):
    """The ear is of no more use, and is replaced."""

    reason = "no_microphone"


class MicrophoneFailed(NoMicrophone):
    """`detail` is PortAudio's error number without its sign, or 0."""

    def _worded(self, source: str) -> str:
        code = f" (PortAudio's error -{self.detail})" if self.detail else ""
        return (
            f"The microphone '{source}' has stopped, or can't be opened{code}. "
            "Check its cable, and that no other program holds it."
        )


class MicrophoneStalled(NoMicrophone):
    advice = f"The microphone '{{source}}' sent nothing for {STALL_S:g} s. Check its cable."


class EarBug(NoMicrophone):
    """`detail` is a file's place in EAR_FILES times LINES_PER_FILE, plus a line."""

    def _worded(self, source: str) -> str:
        place, line = divmod(self.detail, LINES_PER_FILE)
        file = EAR_FILES[place % len(EAR_FILES)].name
        return f"An unexpected error in ear/{file}, line {line}. Please report this."


class Overflow(HearingFailure):
    """Samples were lost, so this window can't be trusted."""


class EndOfInput(HearingFailure):
    """Less than the shortest window is left."""


class DamagedRecording(HearingFailure, HushcountError):
    advice = "{source} is too short, damaged or cut off: it ends after {detail} s. Export it again."


class Swappable(HearingFailure, UsageError):
    advice = (
        "Refusing to listen: memory can't be locked and swap is on, so audio could reach the "
        "disk. Raise the lock limit (LimitMEMLOCK=infinity in the unit, or "
        "`ulimit -l unlimited`), or turn swap off (`swapoff -a`)."
    )


class Unsealed(HearingFailure, UsageError):
    advice = (
        "Refusing to listen: the process that hears can't be sealed off from the network and "
        "the disk. It needs libseccomp (sudo apt install libseccomp2), Linux 5.9 or later, "
        "and a sandbox that allows the seccomp call. If the systemd unit is from release 0.2.0, "
        "refresh it: sudo hushcount init --room ROOM --force, then sudo systemctl daemon-reload."
    )
