"""Seconds of clear audio in memory at one instant, ours or a library's. Run as root."""

import signal
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tests.rig.broker import Mosquitto
from tests.rig.ears import the_ear
from tests.rig.memory import changeable_memory, where_found
from tests.rig.microphone import VirtualMicrophone
from tests.rig.sensor import Sensor, write_config

RATE = 16_000  # what the ear asks of the sound server, so the samples arrive unchanged
MARK = np.random.default_rng(0).integers(-9000, 9000, 30 * RATE, np.int16)
STEREO = np.column_stack([MARK, MARK])
# Each form that the samples take, and its words for one sample.
FORMS = ((STEREO, 1), (STEREO / np.float32(2**15), 2), (MARK / np.float32(2**15), 1))


def seconds_held(process):
    regions = list(changeable_memory(process.pid))
    held = {word // words for form, words in FORMS for word in where_found(regions, form)}
    return len(held) / RATE


def measure(interval_s, after_window_s):
    """The ear's seconds, the sensor's and the sound server's."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((broker := Mosquitto(folder).start()).stop)
        stack.callback((microphone := VirtualMicrophone(RATE).start()).kill)
        heard = broker.subscribe()
        microphone.play(STEREO, RATE)
        config = write_config(folder / "room.yaml", broker.port, 5, interval_s)
        stack.callback((sensor := Sensor(config, env=microphone.env)).kill)
        heard.wait_count("state", 1)
        time.sleep(after_window_s)
        processes = the_ear(sensor), sensor, microphone.server
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        return [seconds_held(process) for process in processes]


def main():
    for moment, interval_s, after_s in (
        ("between windows", 20, 0),
        *((f"{s} s into a window", 6, 1 + s) for s in (1.2, 2.5, 4.4)),
        *((f"always open, {s} s into a window", 5, s) for s in (0, 2.5)),
    ):
        print(
            "{}: ear {:.2f} s, sensor {:.2f} s, sound server {:.2f} s".format(
                moment, *measure(interval_s, after_s)
            )
        )


if __name__ == "__main__":
    main()
