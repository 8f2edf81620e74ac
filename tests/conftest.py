import os
from ctypes.util import find_library
from pathlib import Path

import pytest

from edge_daemon.ear.counter import Counter
from tests.rig.broker import Mosquitto
from tests.rig.microphone import VirtualMicrophone
from tests.rig.parts import need_programs
from tests.rig.sensor import Sensor, write_config


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    """A pause in one test must not outlast it."""
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def counter():
    return Counter()


@pytest.fixture(scope="session")
def corpus():
    if not (folder := os.environ.get("HUSHCOUNT_CORPUS")):
        pytest.skip("needs the corpus: set HUSHCOUNT_CORPUS")
    return Path(folder)


@pytest.fixture
def mosquitto(tmp_path):
    """Not yet started."""
    need_programs("mosquitto", "mosquitto_passwd")
    yield (server := Mosquitto(tmp_path))
    server.stop()


@pytest.fixture
def broker(mosquitto):
    return mosquitto.start()


@pytest.fixture
def microphone(request):
    need_programs("pulseaudio", "pactl", "paplay")
    if not find_library("portaudio") or not any(Path("/usr").glob("lib*/*/alsa-lib/*pcm_pulse.so")):
        pytest.skip("needs libportaudio2 and libasound2-plugins")
    yield (virtual := VirtualMicrophone(getattr(request, "param", 48_000)).start())
    virtual.kill()


@pytest.fixture
def start_sensor(tmp_path, broker):
    started = []

    def start(*words, options=None, **settings):
        config = write_config(tmp_path / f"{len(started)}.yaml", broker.port, **settings)
        started.append(Sensor(config, *words, **(options or {})))
        return started[-1]

    yield start
    for sensor in started:
        sensor.kill()
        sensor.wait()
