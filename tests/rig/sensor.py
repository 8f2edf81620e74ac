import os
import subprocess
import sys
import urllib.request

import yaml

HUSHCOUNT = (sys.executable, "-m", "edge_daemon")
# An ordinary user who may still read the checkout, wherever it lies.
_NOBODY = (
    *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
)
UNPRIVILEGED = () if os.geteuid() else _NOBODY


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


def scrape(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/metrics") as answer:
        return answer.read().decode()


def patched(code):
    """The command line, after this code has run in its process."""
    return (sys.executable, "-c", f"{code}\nfrom edge_daemon.cli.main import main\nexit(main())")


# Claims are machine-wide, and the microphones of tests running alongside are also named `pulse`.
ALONE = patched(
    "from edge_daemon.host import claims\n"
    "shared = claims._address\n"
    "claims._address = lambda kind, name: shared(kind, 'alone ' + name)"
)


class Sensor(subprocess.Popen):
    """A running `hushcount run`."""

    def __init__(self, config, *words, program=HUSHCOUNT, **options):
        self.config = config
        self._log = config.with_suffix(f".{id(self)}.log")
        with self._log.open("w") as log:
            super().__init__([*program, "run", "--config", config, *words], stderr=log, **options)

    def __exit__(self, *_):
        self.kill()
        self.wait()

    @property
    def log(self):
        return self._log.read_text()
