"""Find a running service's processes, and measure them from outside. Some of it needs root."""

import time
from contextlib import suppress

import psutil

from tests.rig.waiting import wait_for


def family(sensor):
    return [psutil.Process(sensor.pid), *psutil.Process(sensor.pid).children(recursive=True)]


def named(sensor, name):
    found = []
    for process in family(sensor):
        with suppress(psutil.Error):
            if process.name() == name and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def ears(sensor):
    return named(sensor, "hushcount-ear")


def the_ear(sensor):
    return wait_for(lambda: ears(sensor))[0]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def cpu_s(process):
    """The kernel's clock for the whole process, threads that have ended included."""
    return time.clock_gettime((~process.pid << 3) | 2)
