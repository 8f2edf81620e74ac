"""One read-only BACnet/IP device, with six points for each room.

BACpypes3's objects are slow to make and to change, so a point becomes one only while somebody
reads it or subscribes to it. A large site then costs what the BMS asks of it, and no more.
"""

import asyncio
import ipaddress
import logging
import socket
import zlib
from collections import defaultdict
from contextlib import suppress
from typing import Any

from bacpypes3.apdu import ErrorRejectAbortNack
from bacpypes3.basetypes import ObjectTypesSupported
from bacpypes3.errors import ExecutionError, PropertyError
from bacpypes3.local.analog import AnalogInputObject
from bacpypes3.local.binary import BinaryInputObject
from bacpypes3.local.cov import GenericCriteria
from bacpypes3.local.device import DeviceObject
from bacpypes3.local.networkport import NetworkPortObject
from bacpypes3.primitivedata import ObjectIdentifier, Unsigned

from edge_daemon import __version__
from edge_daemon.config.hub import BacnetSettings
from edge_daemon.errors import HushcountError
from edge_daemon.hub.bacnet.conformance import ReadOnlyApplication
from edge_daemon.hub.bacnet.points import (
    BINARY,
    INSTANCES_A_ROOM,
    POINTS,
    Point,
    RoomPoints,
    points_of,
)
from edge_daemon.hub.site import Site

MAX_SUBSCRIPTIONS = 10_000
_MAX_IDLE_OBJECTS = 2000
# BACpypes3 spins for ever once 256 confirmed requests to one address are unanswered.
_NOTICES_IN_FLIGHT = 4
_BY_KIND_AND_OFFSET = {(point.kind, point.offset): point for point in POINTS}
_BY_FIELD = {point.field: point for point in POINTS}


class _BacnetDevice(DeviceObject):  # type: ignore[misc]
    async def read_property(self, attr: Any, index: int | None = None) -> Any:
        """Clients read a long list one index at a time, which must not rebuild it each time."""
        name = self._property_identifier_class(attr).attr
        if name == "protocolObjectTypesSupported":
            return ObjectTypesSupported(["analog-input", "binary-input", "device", "network-port"])
        if name != "objectList":
            return await super().read_property(attr, index)
        listed = self._app.object_list
        if index is None:
            return self._elements[name](listed)
        if index > len(listed):
            raise PropertyError("invalidArrayIndex")
        return ObjectIdentifier(listed[index - 1]) if index else Unsigned(len(listed))


class Bacnet(ReadOnlyApplication):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.object_list: list[Any] = []
        self._rooms: dict[int, RoomPoints] = {}
        self._objects: dict[tuple[int, Point], Any] = {}
        self._after = self._subscriptions = 0
        self._notice_slots: dict[Any, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_NOTICES_IN_FLIGHT)
        )
        self._unsent: dict[Any, Any] = {}
        self._senders: dict[Any, asyncio.Task[None]] = {}

    @classmethod
    def open(cls, settings: BacnetSettings, site_name: str) -> "Bacnet":
        _check_port_is_free(settings)
        # It logs a traceback for each malformed datagram, and anybody can send those.
        logging.getLogger("bacpypes3").setLevel(logging.CRITICAL)
        device = _BacnetDevice(
            objectIdentifier=("device", settings.device_id),
            objectName=f"hushcount {site_name}",
            modelName="hushcount hub",
            firmwareRevision=__version__,
            applicationSoftwareVersion=__version__,
        )
        address = f"{settings.address}:{settings.port}"
        port = NetworkPortObject(address, objectIdentifier=("network-port", 1), objectName="IPv4")
        bacnet: Bacnet = cls.from_object_list([device, port])
        if not settings.address.endswith("/32"):  # which has no broadcast address
            bacnet.hear_limited_broadcasts(ipaddress.IPv4Interface(settings.address), settings.port)
            bacnet.i_am()
        return bacnet

    def follow(self, site: Site) -> None:
        self._after, whole, changed = site.changes(points_of, self._after)
        rooms = {room.number: room for room in changed if room}
        gone = self._rooms.keys() - rooms.keys() if whole else set()
        renamed = any(
            number not in self._rooms or room.label != self._rooms[number].label
            for number, room in rooms.items()
        )
        for room in (*rooms.values(), *(self._rooms.pop(n)._replace(values={}) for n in gone)):
            for point in POINTS:
                if found := self._objects.get((room.number, point)):
                    _show(found, room, point)
                    if renamed:
                        found.description = room.description(point)
        self._rooms.update(rooms)
        if renamed or gone or whole:
            self._list_objects()

    def get_object_id(self, identifier: Any) -> Any:
        number, offset = divmod(identifier[1], INSTANCES_A_ROOM)
        room, point = self._rooms.get(number), _BY_KIND_AND_OFFSET.get((str(identifier[0]), offset))
        if not (room and point):
            return super().get_object_id(identifier)
        if (number, point) not in self._objects:
            self._drop_idle_objects()
            self._objects[number, point] = _make(room, point)
            self._objects[number, point]._app = self
        return self._objects[number, point]

    async def do_WhoHasRequest(self, apdu: Any) -> None:
        identifier = apdu.object.objectIdentifier
        name, _, field = str(apdu.object.objectName).rpartition("/")
        if point := _BY_FIELD.get(field):
            room = next((room for room in self._rooms.values() if room.room == name), None)
            identifier = room and ObjectIdentifier(room.identifier(point))
        found = identifier and self.get_object_id(identifier)
        if not found:
            await super().do_WhoHasRequest(apdu)
        elif not (limits := apdu.limits) or (
            limits.deviceInstanceRangeLowLimit
            <= self.device_object.objectIdentifier[1]
            <= limits.deviceInstanceRangeHighLimit
        ):
            self.i_have(found.objectIdentifier, found.objectName, address=apdu.pduSource)

    def add_subscription(self, subscription: Any) -> None:
        if self._subscriptions >= MAX_SUBSCRIPTIONS:
            subscription.cancel_subscription()
            raise ExecutionError("resources", "noSpaceToAddListElement")
        super().add_subscription(subscription)
        self._subscriptions += 1

    def cancel_subscription(self, subscription: Any) -> None:
        super().cancel_subscription(subscription)
        self._subscriptions -= 1

    def cov_notification(self, subscription: Any, notice: Any) -> None:
        """Notices wait their turn, in order. One that is overtaken while it waits is not sent."""
        self._unsent[subscription] = notice
        if subscription not in self._senders:
            self._senders[subscription] = asyncio.create_task(self._send(subscription))

    async def _send(self, subscription: Any) -> None:
        while subscription in self._unsent:
            async with self._notice_slots[subscription.client_addr]:
                with suppress(ErrorRejectAbortNack):
                    await self.request(self._unsent.pop(subscription))
        del self._senders[subscription]

    def _list_objects(self) -> None:
        rooms = sorted(self._rooms.values())
        points = (room.identifier(point) for room in rooms for point in POINTS)
        self.object_list = [*self.objectIdentifier, *points]
        # A BMS rereads the list and its names when this differs.
        names = [(room.number, room.room, room.label) for room in rooms]
        self.device_object.databaseRevision = zlib.crc32(ascii((POINTS, names)).encode())

    def _drop_idle_objects(self) -> None:
        if len(self._objects) > _MAX_IDLE_OBJECTS + len(self._cov_detections):
            self._objects = {
                key: kept
                for key, kept in self._objects.items()
                if kept.objectIdentifier in self._cov_detections
            }


def _make(room: RoomPoints, point: Point) -> Any:
    common = {
        "objectIdentifier": room.identifier(point),
        "objectName": room.name(point),
        "description": room.description(point),
        "eventState": "normal",
        "outOfService": False,
    }
    if point.kind == BINARY:
        texts = {"activeText": "occupied", "inactiveText": "vacant"}
        made = BinaryInputObject(polarity="normal", **texts, **common)
    else:
        made = AnalogInputObject(units="no-units", covIncrement=1.0, **common)
        made._cov_criteria = GenericCriteria  # counts are whole, so every change is enough
    _show(made, room, point)
    return made


def _show(shown: Any, room: RoomPoints, point: Point) -> None:
    value = room.values.get(point.field)
    reading = room.safe_value(point) if value is None else value, value is None
    if reading == getattr(shown, "_reading", None):
        return
    shown._reading = reading
    flags = shown.statusFlags
    shown.presentValue = reading[0] if point.kind == BINARY else float(reading[0])
    shown.reliability = "unreliable-other" if value is None else "no-fault-detected"
    # The flags are computed, so BACpypes3 doesn't see them change, and would send no notice.
    for monitor in shown._property_monitors["statusFlags"]:
        monitor(flags, shown.statusFlags)


def _check_port_is_free(settings: BacnetSettings) -> None:
    """BACpypes3 would share a port in silence, or wait for ever for a missing address."""
    host = str(ipaddress.IPv4Interface(settings.address).ip)
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind((host, settings.port))
    except OSError as error:
        raise HushcountError(
            f"Can't serve BACnet on {host}:{settings.port}: {error.strerror}. bacnet.address must "
            "be this machine's, and no other BACnet program may use bacnet.port."
        ) from None
