import subprocess
import sys

import yaml

HUSHCOUNT = (sys.executable, "-m", "edge_daemon")


def hushcount(*words, program=HUSHCOUNT, **options):
    command = [*program, *map(str, words)]
    options = {"input": "", "timeout": 600, **options}
    return subprocess.run(command, capture_output=True, text=True, **options)


def write_config(path, port, window_s=2, interval_s=2, mqtt=None, **settings):
    settings = {
        "site": "hq",
        "room": "lab",
        "microphone": {"device": "pulse"},
        "sampling": {"window_s": window_s, "interval_s": interval_s},
        "mqtt": {"host": "127.0.0.1", "port": port, **(mqtt or {})},
        **settings,
    }
    path.write_text(yaml.safe_dump(settings))
    return path


def patched(code):
    """The command line, after this code has run in its process."""
    return (sys.executable, "-c", f"{code}\nfrom edge_daemon.cli.main import main\nexit(main())")


class Sensor(subprocess.Popen):
    """A running `hushcount run`."""

    def __init__(self, config, *words, program=HUSHCOUNT, **options):
        self.config = config
        self._log = config.with_suffix(f".{id(self)}.log")
        with self._log.open("w") as log:
            super().__init__([*program, "run", "--config", config, *words], stderr=log, **options)

    @property
    def log(self):
        return self._log.read_text()
