"""Where BACpypes3 0.0.110 departs from the standard, or offers more than this device should."""

import asyncio
import inspect
import socket
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Interface
from math import ceil
from typing import Any

from bacpypes3.apdu import ReadPropertyMultipleACK
from bacpypes3.app import Application
from bacpypes3.basetypes import (
    COVSubscription,
    DeviceAddress,
    ListOfCOVSubscription,
    ObjectPropertyReference,
    ReadAccessResult,
    Recipient,
    RecipientProcess,
    ServicesSupported,
)
from bacpypes3.errors import ExecutionError
from bacpypes3.service.object import read_property_to_result_element

# Stands for whichever device is asked (clause 15.5.2).
_WILDCARD_DEVICE = 4_194_303
_SERVICES = (
    "subscribe-cov",
    "read-property",
    "read-property-multiple",
    "write-property",
    "i-am",
    "i-have",
    "who-has",
    "who-is",
)
_MAX_DATAGRAM_BYTES = 2048


class ReadOnlyApplication(Application):  # type: ignore[misc]
    # A service with no handler is rejected as unknown. The first would let anybody mute the device.
    do_DeviceCommunicationControlRequest = None
    do_WritePropertyMultipleRequest = None
    do_ReadRangeRequest = None
    do_ConfirmedCOVNotificationRequest = None
    do_UnconfirmedCOVNotificationRequest = None
    _limited_broadcasts: socket.socket | None = None

    def hear_limited_broadcasts(self, interface: IPv4Interface, port: int) -> None:
        """Some tools send Who-Is to 255.255.255.255. BACpypes3 hears only the subnet's address."""
        self._limited_broadcasts = listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listener.setblocking(False)
        listener.bind(("255.255.255.255", port))
        (link,) = self.link_layers.values()

        def receive() -> None:
            with suppress(BlockingIOError):
                datagram, sender = listener.recvfrom(_MAX_DATAGRAM_BYTES)
                # The socket hears every network that this machine is on.
                if IPv4Address(sender[0]) in interface.network and link.server.broadcast_protocol:
                    link.server.broadcast_protocol.datagram_received(datagram, sender)

        asyncio.get_running_loop().add_reader(listener, receive)

    def close(self) -> None:
        if self._limited_broadcasts:
            asyncio.get_running_loop().remove_reader(self._limited_broadcasts)
            self._limited_broadcasts.close()
        super().close()

    def get_services_supported(self) -> Any:
        return ServicesSupported(list(_SERVICES))

    def get_active_cov_subscriptions(self) -> Any:
        return ListOfCOVSubscription(
            [
                _describe(subscription)
                for detection in self._cov_detections.values()
                for subscription in detection.cov_subscriptions
            ]
        )

    async def do_WritePropertyRequest(self, apdu: Any) -> None:
        raise ExecutionError("property", "writeAccessDenied")

    async def do_SubscribeCOVRequest(self, apdu: Any) -> None:
        if apdu.issueConfirmedNotifications is not None and apdu.lifetime is None:
            apdu.lifetime = 0  # for ever, says the standard
        await super().do_SubscribeCOVRequest(apdu)

    async def do_ReadPropertyRequest(self, apdu: Any) -> None:
        apdu.objectIdentifier = self._resolve(apdu.objectIdentifier)
        await super().do_ReadPropertyRequest(apdu)

    async def do_ReadPropertyMultipleRequest(self, apdu: Any) -> None:
        """An unknown object fails by itself, whichever of its properties were asked for."""
        results = []
        for asked in apdu.listOfReadAccessSpecs:
            identifier = self._resolve(asked.objectIdentifier)
            found = self.get_object_id(identifier)
            elements = []
            for reference in asked.listOfPropertyReferences:
                elements += await _read(found, reference)
            results.append(ReadAccessResult(objectIdentifier=identifier, listOfResults=elements))
        await self.response(ReadPropertyMultipleACK(listOfReadAccessResults=results, context=apdu))

    def _resolve(self, identifier: Any) -> Any:
        is_wildcard = (str(identifier[0]), identifier[1]) == ("device", _WILDCARD_DEVICE)
        return self.device_object.objectIdentifier if is_wildcard else identifier


async def _read(found: Any, reference: Any) -> list[Any]:
    asked, index = reference.propertyIdentifier, reference.propertyArrayIndex
    if not found or str(asked) not in ("all", "required", "optional"):
        return [await read_property_to_result_element(found, asked, index)]
    elements = [await read_property_to_result_element(found, n) for n in _group(found, str(asked))]
    return [element for element in elements if not element.readResult.propertyAccessError]


def _group(found: Any, group: str) -> Iterator[str]:
    """The properties that it has. The standard leaves Property_List out of every group."""
    required = {name for kind in type(found).__mro__ for name in getattr(kind, "_required", ())}
    for name in found._elements:
        wanted = group in ("all", "required" if name in required else "optional")
        is_set = inspect.getattr_static(found, name, None) is not None
        if wanted and is_set and name != "propertyList":
            yield name


def _describe(subscription: Any) -> Any:
    remaining_s = 0  # for ever
    if timer := subscription.cancel_handle:
        remaining_s = max(ceil(timer.when() - asyncio.get_running_loop().time()), 1)
    return COVSubscription(
        recipient=RecipientProcess(
            recipient=Recipient(address=DeviceAddress(subscription.client_addr)),
            processIdentifier=subscription.proc_id,
        ),
        monitoredPropertyReference=ObjectPropertyReference(
            objectIdentifier=subscription.obj_id, propertyIdentifier="presentValue"
        ),
        issueConfirmedNotifications=subscription.confirmed,
        timeRemaining=remaining_s,
    )
