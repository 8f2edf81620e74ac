import os
import subprocess
import tempfile
from pathlib import Path

import soundfile

from tests.rig.waiting import wait_for


class VirtualMicrophone:
    """A private PulseAudio server. PortAudio's device `pulse` hears whatever is played."""

    def __init__(self, rate=48_000, named=3):
        self._rate = rate
        # Not under pytest's folder: a socket's path must be short.
        self._home = tempfile.TemporaryDirectory()
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PULSE_")}
        self.env |= {"HOME": self._home.name, "XDG_RUNTIME_DIR": self._home.name}
        Path(self._home.name, "client.conf").write_text("autospawn = no\n")
        self.env["PULSE_CLIENTCONFIG"] = f"{self._home.name}/client.conf"
        self.env_for_any_user = self.env | {"PULSE_SERVER": f"unix:{self._home.name}/open"}
        # More microphones that hear the same, for services with several rooms.
        names = "".join(f"pcm.mic{number:02} {{ type pulse }}\n" for number in range(named))
        Path(self._home.name, ".asoundrc").write_text(names)
        self.server = self._player = None

    def start(self):
        modules = (
            "module-native-protocol-unix",
            f"module-native-protocol-unix auth-anonymous=1 socket={self._home.name}/open",
            f"module-null-sink sink_name=room rate={self._rate} norewinds=1",
        )
        command = ["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
        command += [word for module in modules for word in ("-L", module)]
        self.server = subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL)
        wait_for(lambda: self._pactl("set-default-source", "room.monitor").returncode == 0)
        return self

    def play(self, samples, rate):
        self.hush()
        soundfile.write(path := Path(self._home.name, "playing.wav"), samples, rate)
        command = ["paplay", "-d", "room", "--latency-msec=500", path]
        self._player = subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL)

    def hush(self):
        if self._player:
            self._player.kill()
            self._player.wait()

    def is_open(self):
        return bool(self._pactl("list", "short", "source-outputs").stdout)

    def kill(self):
        self.hush()
        if self.server:
            self.server.kill()
            self.server.wait()

    def _pactl(self, *words):
        return subprocess.run(["pactl", *words], env=self.env, capture_output=True)
