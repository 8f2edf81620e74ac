"""A real Home Assistant must show the entities, and show them unavailable after a kill.

usage: python -m benchmarks.home_assistant PYTHON
PYTHON is an interpreter with `homeassistant`, `paho-mqtt`, `aiohasupervisor` and `ifaddr`.
"""

import json
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from edge_daemon.demo.synthetic import synthetic_room
from tests.rig.broker import Mosquitto, free_port
from tests.rig.sensor import Sensor, write_config
from tests.rig.waiting import wait_for

# Home Assistant's core with its MQTT integration alone: no discovery of the local network.
INSIDE = """
import asyncio, json, sys
from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.auth import auth_manager_from_config
from homeassistant.setup import async_setup_component

async def main(folder, broker_port, http_port):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth_manager_from_config(hass, [], [])
    http = {"http": {"server_host": "127.0.0.1", "server_port": int(http_port)}}
    for component in ("homeassistant", "http"):
        assert await async_setup_component(hass, component, http)
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    answers = {"broker": "127.0.0.1", "port": int(broker_port)}
    answers["other_settings"] = {"set_ca_cert": "off", "set_client_cert": False}
    flow = await hass.config_entries.flow.async_configure(flow["flow_id"], answers)
    assert flow["type"] == "create_entry", flow
    while True:
        print(json.dumps({s.entity_id: s.state for s in hass.states.async_all()}), flush=True)
        await asyncio.sleep(0.5)

asyncio.run(main(*sys.argv[1:]))
"""


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((broker := Mosquitto(folder).start()).stop)
        (folder / "configuration.yaml").touch()
        command = [sys.argv[1], "-c", INSIDE, folder, str(broker.port), str(free_port())]
        stack.callback((home := subprocess.Popen(command, stdout=subprocess.PIPE)).kill)
        states = json.loads(home.stdout.readline())

        def follow():
            for line in home.stdout:
                states.update(json.loads(line))

        def expect(stage, **wanted):
            names = {
                f"{'binary_' * (key == 'occupied')}sensor.lab_{key}": v for key, v in wanted.items()
            }
            try:
                wait_for(lambda: names.items() <= states.items(), 30)
            finally:
                print(f"{stage}: {states}")

        threading.Thread(target=follow, daemon=True).start()
        rng = np.random.default_rng(0)
        audio = np.concatenate([synthetic_room(rng, 0, 16), synthetic_room(rng, 1, 60)])
        soundfile.write(clip := folder / "room.wav", audio, 16_000)
        settings = {"outputs": {"home_assistant": True}, "occupancy": {"hold_minutes": 0.15}}
        config = write_config(folder / "lab.yaml", broker.port, **settings)
        stack.callback((sensor := Sensor(config, "--input", clip)).kill)
        expect("just started", talkers="0", participants="unknown", occupied="unknown")
        expect("vacant", participants="0", occupied="off")
        expect("talk", talkers="1", occupied="on")
        sensor.kill()
        expect("killed", talkers="unavailable", participants="unavailable", occupied="unavailable")


if __name__ == "__main__":
    main()
