"""Signing in and out over HTTP: a cookie for a browser, and Basic authentication for a script."""

import base64
import logging
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from edge_daemon.config.hub import WebSettings
from edge_daemon.host.clock import Clock
from edge_daemon.hub.web.api import refusal
from edge_daemon.hub.web.login import LOCKOUT_S, Logins, TooManyAttempts
from edge_daemon.hub.web.sender import client_address, uses_https
from edge_daemon.hub.web.sessions import SESSION_S, Sessions
from edge_daemon.mqtt.credentials import credential

log = logging.getLogger(__name__)

_COOKIE = "hushcount_session"
_OPEN_TO_ALL = ("/login", "/logout", "/static/")


class SignIn:
    def __init__(self, settings: WebSettings, sessions_file: Path, clock: Clock) -> None:
        assert settings.users_file
        self._logins = Logins(credential(settings.users_file), clock)
        self._sessions = Sessions(sessions_file, clock)
        self._proxies = settings.proxy_networks()
        self._may_be_framed = bool(settings.frame_origins)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/login", self._sign_in), web.post("/logout", self._sign_out)]

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith(_OPEN_TO_ALL):
            return await handler(request)
        token = request.cookies.get(_COOKIE, "")
        if self._sessions.holds(token, self._logins.users()):
            response = await handler(request)
            if self._sessions.renew_if_due(token):  # a wall screen never has to sign in again
                self._set_cookie(request, response, token, SESSION_S)
            return response
        if request.path == "/":
            raise web.HTTPSeeOther("login")
        if not (offered := _basic_credentials(request)):
            challenge = refusal(401, "Sign in, or send a user and password.")
            if "X-Page" not in request.headers:  # the page has a form of its own
                challenge.headers["WWW-Authenticate"] = 'Basic realm="hushcount"'
            return challenge
        refused = await self._refuse(request, *offered)
        return await handler(request) if refused is None else refused

    async def _sign_in(self, request: web.Request) -> web.Response:
        try:
            form = await request.post()
        except (ValueError, LookupError):
            return refusal(400, "Send a form with a user and a password.")
        user, password = str(form.get("user", "")).strip(), str(form.get("password", ""))
        users = self._logins.users()
        if (refused := await self._refuse(request, user, password)) is not None:
            return refused
        # Else the session from another tab's sign-in would outlast the next sign-out.
        self._sessions.end(request.cookies.get(_COOKIE, ""))
        response = web.Response(status=204)
        self._set_cookie(request, response, self._sessions.begin(user, users), SESSION_S)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        self._sessions.end(request.cookies.get(_COOKIE, ""))
        response = web.Response(status=303, headers={"Location": "login"})
        self._set_cookie(request, response, "", 0)
        return response

    async def _refuse(self, request: web.Request, user: str, password: str) -> web.Response | None:
        address = client_address(request, self._proxies)
        try:
            if await self._logins.check(user, password, address):
                return None
        except TooManyAttempts:
            return refusal(429, f"Too many attempts. Try again in {LOCKOUT_S // 60} minutes.")
        if self._logins.problem:
            return refusal(503, "The hub can't read its users. Its log says why.")
        log.warning("A login from %s failed.", address)
        return refusal(401, "That user and password don't match.")

    def _set_cookie(
        self, request: web.Request, response: web.StreamResponse, token: str, lasts_s: int
    ) -> None:
        if not uses_https(request, self._proxies):
            terms = "SameSite=Lax"
        elif self._may_be_framed:
            terms = "SameSite=None; Secure; Partitioned"  # or a frame on another site gets none
        else:
            terms = "SameSite=Lax; Secure"
        # `set_cookie` knows Partitioned only from Python 3.14.
        cookie = f"{_COOKIE}={token}; Max-Age={lasts_s}; Path=/; HttpOnly; {terms}"
        response.headers["Set-Cookie"] = cookie


def _basic_credentials(request: web.Request) -> tuple[str, str] | None:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        user, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return (user, password) if scheme.lower() == "basic" else None
