"""A mail server and a webhook on loopback, and a hub's alerts on a simulated clock."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from edge_daemon.config.hub import load_hub_config
from edge_daemon.config.spreadsheet import read_rooms
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.service import Hub
from edge_daemon.messages.status import LISTENING, ONLINE_REASONS, Availability, Heartbeat, Status
from tests.rig.broker import free_port
from tests.rig.hub import topic, write_hub_config
from tests.rig.parts import NOON

SECRET = "s3cr3t-t0ken"


class MailServer:
    def __init__(self):
        self.mails = []
        self._server = Controller(self, "127.0.0.1", free_port(), ready_timeout=60)
        self.url = f"mailto://127.0.0.1:{self._server.port}?from=hub@example.org&to=it@example.org"
        self._server.start()

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def close(self):
        self._server.stop()


class Webhook(ThreadingHTTPServer):
    """It keeps what it accepts, and answers with `status` once `answering` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url = f"json://hub:{SECRET}@127.0.0.1:{self.server_port}/{SECRET}"
        self.posts, self.attempts, self.status = [], 0, 200
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    @property
    def titles(self):
        return [post["title"].removeprefix("hushcount at hq: ") for post in self.posts]

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.attempts += 1
        self.server.answering.wait()
        if (status := self.server.status) == 200:
            self.server.posts.append(post)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


def write_alerts_config(folder, broker_port, urls, rooms=None, after_minutes=5, **settings):
    (folder / "urls").write_text("\n".join(urls))
    alerts = {"urls_file": "urls", "after_minutes": after_minutes}
    return write_hub_config(folder, broker_port, rooms, alerts=alerts, **settings)


class SimulatedSite:
    """A hub without its broker or threads. The sensors in `running` send heartbeats."""

    STEP_S = 10

    def __init__(self, config):
        self.clock = SimulatedClock(NOON)
        self.running, self._retained = set(), {}
        self._config, self.hub = config, None
        self.restart()

    def restart(self):
        self.close()
        config = load_hub_config(self._config)
        self.hub = Hub(config, read_rooms(config.rooms) if config.rooms else (), self.clock)
        self.connect()

    def connect(self):
        self.hub.site.set_connection(True, "Connected to the broker.")
        for name, payload in self._retained.items():
            self.hub.site.take(name, payload, retained=True)

    def run(self, room, reason=LISTENING, faults=(), name=None):
        self.running.add(room)
        status = Status(reason, name, "0.4.0", None, 20, faults)
        self._send(
            room, status, Availability(reason in ONLINE_REASONS), Heartbeat(self.clock.wall())
        )

    def kill(self, room):
        self.running.discard(room)
        self._send(room, Availability(False))

    def wait(self, minutes, for_deliveries=True):
        for _ in range(round(60 * minutes / self.STEP_S)):
            self.clock.sleep(self.STEP_S)
            for room in self.running:
                self._send(room, Heartbeat(self.clock.wall()))
            before = set(threading.enumerate())
            self.hub.alerter.run_if_due()
            if for_deliveries:
                for thread in set(threading.enumerate()) - before:
                    if hasattr(thread, "changes"):
                        thread.join()

    def close(self):
        if self.hub:
            self.hub.alerter.close()
            self.hub.recorder.write(last=True)
            self.hub.history.database.close()

    def _send(self, room, *messages):
        for message in messages:
            name = topic(room, type(message))
            if not isinstance(message, Heartbeat):
                self._retained[name] = message.encode()
            if self.hub.site.connected:
                self.hub.site.take(name, message.encode())
