"""Serve the page and its API, to those who may see them."""

import logging
import ssl
from pathlib import Path

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler

from edge_daemon.config.hub import WebSettings
from edge_daemon.config.mqtt import is_loopback
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.host.clock import Clock
from edge_daemon.hub.web.api import Api, refusal
from edge_daemon.hub.web.connections import Connections
from edge_daemon.hub.web.sender import asks_for_loopback, is_from_another_site
from edge_daemon.hub.web.sign_in import SignIn
from edge_daemon.mqtt.credentials import credential

log = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
_MAX_BODY_BYTES = 4096
_IDLE_S = 75
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors "


class Web:
    def __init__(self, settings: WebSettings, sessions_file: Path, api: Api, clock: Clock) -> None:
        self._settings = settings
        self._tls = _tls_context(settings)
        self._headers = {
            "Content-Security-Policy": _POLICY + (" ".join(settings.frame_origins) or "'none'"),
            "X-Content-Type-Options": "nosniff",
            # With no-referrer, a browser would hide the Origin of our own forms.
            "Referrer-Policy": "same-origin",
        }
        app = web.Application(middlewares=[_guard_writes], client_max_size=_MAX_BODY_BYTES)
        app.on_response_prepare.append(self._add_headers)
        app.add_routes([web.get("/", _page), web.static("/static", _STATIC), *api.routes()])
        if settings.users_file:
            sign_in = SignIn(settings, sessions_file, clock)
            app.middlewares.append(sign_in.guard)
            app.add_routes([web.get("/login", _page), *sign_in.routes()])
        else:
            app.middlewares.append(_guard_loopback)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=1, keepalive_timeout=_IDLE_S
        )
        self._connections: Connections | None = None

    async def start(self) -> str:
        """Returns the page's address."""
        host = self._settings.host
        # aiohttp logs a traceback for each malformed request, such as TLS sent to a plain port.
        logging.getLogger("aiohttp.server").addFilter(_is_not_the_clients_fault)
        await self._runner.setup()
        assert self._runner.server
        self._connections = Connections(self._runner.server, self._tls)
        try:
            port = await self._connections.listen(host, self._settings.port)
        except OSError as error:
            raise HushcountError(
                f"Can't serve the page: {error.strerror}. Check web.host and web.port."
            ) from None
        if not self._tls and not is_loopback(host):
            log.warning("Passwords cross the network in the clear. Set web.cert_file for TLS.")
        host = f"[{host}]" if ":" in host else host
        return f"http{'s' if self._tls else ''}://{host}:{port}/"

    async def stop(self) -> None:
        if self._connections:
            await self._connections.stop_listening()
        await self._runner.cleanup()

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(self._headers)
        response.headers["Cache-Control"] = "no-store" if "/api/" in request.path else "no-cache"


@web.middleware
async def _guard_writes(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Covers every route, so a new write needs no guard of its own."""
    if request.method not in ("GET", "HEAD") and is_from_another_site(request):
        return refusal(
            403, "Only the hub's own pages may do this. A proxy must pass on the Host header."
        )
    return await handler(request)


@web.middleware
async def _guard_loopback(request: web.Request, handler: Handler) -> web.StreamResponse:
    """With no login, any web page could point its own name at 127.0.0.1, and read the rooms."""
    if not asks_for_loopback(request):
        return refusal(403, "Use http://localhost, or set web.users_file for other names.")
    return await handler(request)


async def _page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / ("index.html" if request.path == "/" else "login.html"))


def _is_not_the_clients_fault(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError)


def _tls_context(settings: WebSettings) -> ssl.SSLContext | None:
    if not settings.cert_file:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        key = credential(settings.key_file) if settings.key_file else None
        context.load_cert_chain(credential(settings.cert_file), key, password="")
    except OSError as error:
        raise UsageError(
            f"Can't use web.cert_file and web.key_file: {error.strerror}. "
            "They must be a PEM certificate and its key, with no passphrase."
        ) from None
    return context
