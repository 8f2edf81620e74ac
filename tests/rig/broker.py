import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.rig.waiting import wait_for

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    """`port` takes the given settings. `observer_port` is always open to anyone."""

    def __init__(self, folder):
        self.folder = folder
        self.port, self.observer_port = free_port(), free_port()
        self._process = None
        self._subscribers = []

    def start(self, *settings):
        lines = [
            f"user {pwd.getpwuid(os.getuid()).pw_name}",
            "per_listener_settings true",
            f"listener {self.observer_port} 127.0.0.1",
            "allow_anonymous true",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        (config := self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        program = shutil.which("mosquitto", path=SEARCH_PATH)
        self._process = subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL)
        wait_for(lambda: is_open(self.port))
        return self

    def password_file(self, username, password):
        path = self.folder / "passwords"
        subprocess.run(["mosquitto_passwd", "-c", "-b", path, username, password], check=True)
        return f"password_file {path}"

    def acl_file(self, *lines):
        (path := self.folder / "acl").write_text("\n".join(lines) + "\n")
        return f"acl_file {path}"

    def reload(self):
        self._process.send_signal(signal.SIGHUP)

    def save(self):
        """Write the retained messages to disk, if it was started with `persistence true`."""
        self._process.send_signal(signal.SIGUSR1)
        wait_for((self.folder / "mosquitto.db").exists)

    def subscribe(self, topic="#"):
        self._subscribers.append(Subscriber(self.observer_port, topic))
        return self._subscribers[-1]

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        while self._subscribers:
            self._subscribers.pop().client.loop_stop()


class Subscriber:
    def __init__(self, port, topic):
        self.messages = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect("127.0.0.1", port)
        self.client.subscribe(topic, qos=1)
        self.client.loop_start()
        assert subscribed.wait(10)

    def payloads(self, ending):
        return [m.payload for m in list(self.messages) if m.topic.endswith(f"/{ending}")]

    def json(self, ending):
        return [json.loads(payload) for payload in self.payloads(ending)]

    def settle(self):
        """Wait for everything that the broker has already been sent."""
        done = threading.Event()
        self.client.on_unsubscribe = lambda *_: done.set()
        self.client.unsubscribe("nothing")
        assert done.wait(10)
        return self

    def wait_last(self, ending, payload, timeout_s=30):
        wait_for(lambda: self.payloads(ending)[-1:] == [payload], timeout_s)

    def wait_count(self, ending, count, timeout_s=30):
        wait_for(lambda: len(self.payloads(ending)) >= count, timeout_s)


class Relay:
    """Passes connections on to a local port, and keeps what an eavesdropper would see."""

    def __init__(self, target_port):
        self._target_port = target_port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        self._era = 0
        self._ends = []
        self.flowing = threading.Event()  # while it is clear, traffic is held up
        self.flowing.set()
        self.sent = []  # each connection's bytes, from the client
        threading.Thread(target=self._accept, daemon=True).start()

    def go_silent(self):
        """Swallow the present connections' traffic."""
        self._era += 1

    def cut(self):
        while self._ends:
            with suppress(OSError):
                self._ends.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._server.accept()
                far = socket.create_connection(("127.0.0.1", self._target_port))
                self._ends += [near, far]
                self.sent.append(sent := bytearray())
                for ends in ((near, far, sent), (far, near, bytearray())):
                    threading.Thread(
                        target=self._carry, args=(*ends, self._era), daemon=True
                    ).start()

    def _carry(self, source, sink, seen, era):
        with suppress(OSError):
            while data := source.recv(4096):
                seen += data
                self.flowing.wait()
                if era == self._era:
                    sink.sendall(data)
        with suppress(OSError):
            if era == self._era:
                sink.shutdown(socket.SHUT_WR)
