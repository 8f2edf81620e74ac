import json
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.messages.state import Basis, Occupancy
from edge_daemon.messages.status import LISTENING
from edge_daemon.outputs.output import Reading, Report
from edge_daemon.protocol.count import Count
from tests.rig.broker import SEARCH_PATH

ROOT = Path(__file__).parents[2]
NOON = 1_798_718_400  # 2026-12-31T12:00:00Z


def need_programs(*names):
    if missing := [name for name in names if not shutil.which(name, path=SEARCH_PATH)]:
        pytest.skip(f"needs {', '.join(missing)}")


def need_root(why):
    if os.geteuid():
        pytest.skip(f"needs root, {why}")


def need_modules(*names):
    if missing := [name for name in names if not find_spec(name)]:
        pytest.skip(f"needs the Python package {', '.join(missing)}", allow_module_level=True)


def room(talkers, seconds=5, rate=16_000, seed=0):
    return synthetic_room(np.random.default_rng(seed), talkers, seconds, rate)


def sure_of(talkers, level_db=-30):
    posterior = np.full(11, 1e-5)
    posterior[talkers] = 1 - 1e-4
    return Count(posterior, level_db)


def report(participants, time=NOON):
    """None is unknown, 0 is vacant."""
    occupied = None if participants is None else participants > 0
    high = None if participants == 10 else participants
    occupancy = Occupancy(
        participants, participants, high, occupied, 0, occupied, Basis.SEATS if occupied else None
    )
    return Report(time, LISTENING, Reading(participants or 0, occupancy))


def check_schema(kind, payload):
    schema = json.loads((ROOT / "docs/mqtt.schema.json").read_text())
    jsonschema.validate(payload, {"$defs": schema["$defs"], "$ref": f"#/$defs/{kind}"})
