"""Where a request comes from: which address behind any proxies, and which web site."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address

from aiohttp import web

from edge_daemon.config.mqtt import is_loopback

Networks = Sequence[IPv4Network | IPv6Network]


def client_address(request: web.Request, proxies: Networks) -> str:
    """Each proxy appends the address that it saw. Whatever stands before that may be invented."""
    address = request.remote or ""
    hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
    while hops and _is_among(address, proxies):
        try:
            address = str(ip_address(hops.pop().strip()))
        except ValueError:
            break
    return address


def uses_https(request: web.Request, proxies: Networks) -> bool:
    said = request.headers.get("X-Forwarded-Proto") == "https"
    return request.secure or (said and _is_among(request.remote or "", proxies))


def is_from_another_site(request: web.Request) -> bool:
    """A browser names the source in headers that no page can set. A script sends neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    # Over plain HTTP, browsers send only Origin.
    if (origin := request.headers.get("Origin")) is None:
        return False
    return origin.partition("://")[2] not in (request.host, request.headers.get("X-Forwarded-Host"))


def asks_for_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(request.url.host or "")
    except ValueError:
        return False


def _is_among(address: str, networks: Networks) -> bool:
    return bool(address) and any(ip_address(address) in network for network in networks)
