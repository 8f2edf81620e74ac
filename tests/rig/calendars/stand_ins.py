"""Microsoft's and Google's hosts, behind a local HTTPS proxy that leads nowhere else.

Give a hub `environment` and, as its `calendars` section, `settings`.
"""

import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import trustme

from edge_daemon.hub.calendars import download
from tests.rig.calendars import graph
from tests.rig.calendars.google_calendar import DELEGATE, GoogleStandIn, key_file
from tests.rig.calendars.service import Request


class LocalServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class CalendarStandIns:
    def __init__(self, folder, clock):
        self.clock = clock
        self.microsoft, self.google = graph.GraphStandIn(clock), GoogleStandIn(clock)
        self.services = {h: each for each in (self.microsoft, self.google) for h in each.HOSTS}
        self._lock = threading.Lock()
        self.ca, self.tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.ca.issue_cert(*self.services).configure_cert(self.tls)
        self.ca.cert_pem.write_to_path(folder / "ca.pem")
        self._proxy = LocalServer(_Tunnel)
        self._proxy.stand_ins = self
        proxy = f"http://127.0.0.1:{self._proxy.server_port}"
        proxies = {"https_proxy": proxy, "http_proxy": proxy, "no_proxy": "127.0.0.1,localhost"}
        self.environment = proxies | {name.upper(): value for name, value in proxies.items()}
        self.environment["REQUESTS_CA_BUNDLE"] = str(folder / "ca.pem")
        (folder / "microsoft").write_text(f"{graph.SECRET}\n")
        (folder / "google.json").write_text(json.dumps(key_file()))
        self.settings = {
            "microsoft": {
                "tenant": graph.TENANT,
                "client_id": graph.CLIENT_ID,
                "secret_file": str(folder / "microsoft"),
            },
            "google": {"key_file": str(folder / "google.json"), "act_as": DELEGATE},
        }

    def answer(self, method, url, headers, body):
        headers = {name.lower(): value for name, value in headers.items()}
        request = Request(method, url, headers, body, self.clock.wall())
        with self._lock:
            status, headers, body = self.services[request.host].answer(request)
        return status, headers, body if isinstance(body, bytes) else json.dumps(body).encode()

    def skip_the_sockets(self, monkeypatch):
        """For a hub in this process that makes thousands of requests."""

        async def answer(server, method, url, max_mb, options):
            headers, body = options.get("headers") or {}, options.get("data") or b""
            if options.get("json"):
                headers = headers | {"Content-Type": "application/json"}
                body = json.dumps(options["json"]).encode()
            elif isinstance(body, dict):
                headers = headers | {"Content-Type": "application/x-www-form-urlencoded"}
                body = urlencode(body).encode()
            return download.HttpReply(*self.answer(method, url, headers, body))

        monkeypatch.setattr(download, "_download", answer)

    def stop(self):
        self._proxy.stop()


class _Tunnel(QuietHandler):
    def do_CONNECT(self):
        if self.path.removesuffix(":443") not in self.server.stand_ins.services:
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        with self.server.stand_ins.tls.wrap_socket(self.connection, server_side=True) as secure:
            _Service(secure, self.client_address, self.server)


class _Service(QuietHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = f"https://{self.headers['Host']}{self.path}"
        status, headers, body = self.server.stand_ins.answer(self.command, url, self.headers, sent)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_GET
