"""One HTTP request, bounded in time and size. Its errors never quote the URL or the reply.

It uses aiohttp, whose time limit covers the whole exchange. That of requests starts again with
each byte, so a server that drips could hold it for ever.
"""

import asyncio
import json
import os
import ssl
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from edge_daemon.hub.calendars.booking import CalendarError

TIMEOUT_S = 15
MEGABYTE = 1_000_000
BUSY = HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE
_LONGEST_RETRY_AFTER_S = 3600


@dataclass(frozen=True)
class HttpReply:
    """Its names are those that msal and google-auth expect of a reply."""

    status: int
    headers: Mapping[str, str] = field(repr=False)
    data: bytes = field(repr=False)

    @property
    def status_code(self) -> int:
        return self.status

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    @property
    def retry_after_s(self) -> int:
        asked = self.headers.get("Retry-After", "")
        return min(int(asked), _LONGEST_RETRY_AFTER_S) if asked.isdecimal() else 0

    def json(self) -> Any:
        return json.loads(self.data)


def download(server: str, method: str, url: str, max_mb: int = 5, **options: Any) -> HttpReply:
    """`server` names it in messages. `options` are those of aiohttp's `request`."""
    try:
        return asyncio.run(_download(server, method, url, max_mb, options))
    except TimeoutError:
        why = f"{server} took over {TIMEOUT_S} s to answer. Check it, and the hub's network."
    except aiohttp.ClientSSLError:
        why = f"{server} has no certificate that the hub trusts. Add its CA to this machine's."
    except (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError):
        why = f"{server} can't be reached through the proxy. Check HTTPS_PROXY."
    except aiohttp.ClientConnectorError:
        why = f"{server} can't be reached. Check its name, and the hub's network."
    except ValueError:
        why = "The calendar's URL is not valid. Copy it again."
    except (aiohttp.ClientError, OSError):
        why = f"{server} broke off, or sent no proper answer. The hub will try again."
    raise CalendarError(why)


async def _download(
    server: str, method: str, url: str, max_mb: int, options: dict[str, Any]
) -> HttpReply:
    # Escapes stay as they are, since a link may be signed.
    target = URL(quote(url, safe=string.punctuation), encoded=True)
    tls = _tls_context(os.environ.get("REQUESTS_CA_BUNDLE"), os.environ.get("SSL_CERT_FILE"))
    async with (
        aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            requote_redirect_url=False,
            trust_env=True,
        ) as session,
        session.request(method, target, ssl=tls, **options) as reply,
    ):
        body = bytearray()
        async for chunk in reply.content.iter_any():
            body += chunk
            if len(body) > max_mb * MEGABYTE:
                raise CalendarError(f"{server} sent over {max_mb} MB. Have it send fewer events.")
        return HttpReply(reply.status, reply.headers, bytes(body))


@cache
def _tls_context(*ca_files: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 refuses a CA without keyUsage. The chain and the name are still verified.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        for path in filter(None, ca_files):
            context.load_verify_locations(path)
    except OSError:
        raise CalendarError("REQUESTS_CA_BUNDLE or SSL_CERT_FILE names no PEM file.") from None
    return context
