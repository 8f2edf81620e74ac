"""Serve the page and its API, to those who may see them."""

import base64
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
from edge_daemon.hub.web.login import LOCKOUT_S, SESSION_S, Logins, TooManyAttempts
from edge_daemon.mqtt.credentials import credential

log = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
_COOKIE = "hushcount_session"
_MAX_BODY_BYTES = 4096
_OPEN_TO_ALL = ("/login", "/static/")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class Web:
    def __init__(self, settings: WebSettings, api: Api, clock: Clock) -> None:
        self._settings = settings
        self._tls = _tls_context(settings)
        users = settings.users_file
        self._logins = Logins(credential(users), clock) if users else None
        app = web.Application(middlewares=[self._guard], client_max_size=_MAX_BODY_BYTES)
        app.on_response_prepare.append(_add_headers)
        app.add_routes([web.get("/", _page), web.static("/static", _STATIC), *api.routes()])
        if self._logins:
            app.router.add_get("/login", _page)
            app.router.add_post("/login", self._sign_in)
            app.router.add_post("/logout", _sign_out)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    async def start(self) -> str:
        """Returns the page's address."""
        host, port = self._settings.host, self._settings.port
        # aiohttp logs a traceback for each malformed request, such as TLS sent to a plain port.
        logging.getLogger("aiohttp.server").addFilter(_is_not_about_a_bad_request)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, host, port, ssl_context=self._tls).start()
        except OSError as error:
            raise HushcountError(
                f"Can't serve the page: {error.strerror}. Check web.host and web.port."
            ) from None
        if not self._tls and not is_loopback(host):
            log.warning("Passwords cross the network in the clear. Set web.cert_file for TLS.")
        host, port = f"[{host}]" if ":" in host else host, self._runner.addresses[0][1]
        return f"http{'s' if self._tls else ''}://{host}:{port}/"

    async def stop(self) -> None:
        await self._runner.cleanup()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._logins:
            # Else any web page could point its own name at 127.0.0.1, and read the rooms.
            if not _asks_for_loopback(request):
                return refusal(403, "Use http://localhost, or set web.users_file for other names.")
            return await handler(request)
        if request.path.startswith(_OPEN_TO_ALL):
            return await handler(request)
        if user := self._logins.user_of(request.cookies.get(_COOKIE, "")):
            response = await handler(request)
            if request.path != "/logout":
                self._set_session_cookie(response, user)  # a wall screen never has to sign in again
            return response
        if request.path == "/":
            raise web.HTTPSeeOther("login")
        if not (offered := _basic_credentials(request)):
            challenge = refusal(401, "Sign in, or send a user and password.")
            if "X-Page" not in request.headers:  # the page has a form of its own
                challenge.headers["WWW-Authenticate"] = 'Basic realm="hushcount"'
            return challenge
        refused = await self._refuse_login(request, *offered)
        return await handler(request) if refused is None else refused

    async def _sign_in(self, request: web.Request) -> web.StreamResponse:
        try:
            form = await request.post()
        except (ValueError, LookupError):
            return refusal(400, "Send a form with a user and a password.")
        user, password = str(form.get("user", "")).strip(), str(form.get("password", ""))
        if (refused := await self._refuse_login(request, user, password)) is not None:
            return refused
        self._set_session_cookie(response := web.Response(status=204), user)
        return response

    async def _refuse_login(
        self, request: web.Request, user: str, password: str
    ) -> web.Response | None:
        assert self._logins
        try:
            if await self._logins.check(user, password, request.remote or ""):
                return None
        except TooManyAttempts:
            return refusal(429, f"Too many attempts. Try again in {LOCKOUT_S // 60} minutes.")
        log.warning("A login from %s failed.", request.remote)
        return refusal(401, "That user and password don't match.")

    def _set_session_cookie(self, response: web.StreamResponse, user: str) -> None:
        assert self._logins
        session, secure = self._logins.session(user), bool(self._tls)
        response.set_cookie(
            _COOKIE, session, max_age=SESSION_S, httponly=True, samesite="Lax", secure=secure
        )


async def _page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / ("index.html" if request.path == "/" else "login.html"))


async def _sign_out(_: web.Request) -> web.Response:
    response = web.Response(status=303, headers={"Location": "login"})
    response.del_cookie(_COOKIE)
    return response


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-store" if "/api/" in request.path else "no-cache"


def _asks_for_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(request.url.host or "")
    except ValueError:
        return False


def _basic_credentials(request: web.Request) -> tuple[str, str] | None:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        user, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return (user, password) if scheme.lower() == "basic" else None


def _is_not_about_a_bad_request(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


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
