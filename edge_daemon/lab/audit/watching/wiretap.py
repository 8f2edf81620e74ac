"""A TLS broker on loopback, behind a relay that notes what anyone on the network would see."""

import select
import socket
import struct
import threading
from dataclasses import dataclass
from pathlib import Path

import trustme

from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.demo.broker import start_broker

_HOST = "127.0.0.1"
# The kernel's time of arrival is as exact as a tap's, however late the relay wakes.
_SO_TIMESTAMPNS = 35
_TIMESPEC = struct.Struct("ll")


@dataclass(frozen=True)
class Packet:
    time: float
    size: int  # negative from the broker


class Wiretap:
    """Both run on threads for as long as this process lives."""

    def __init__(self, folder: Path) -> None:
        self.packets: list[Packet] = []
        authority = trustme.CA()
        authority.cert_pem.write_to_path(ca_file := folder / "ca.pem")
        own = authority.issue_cert(_HOST).private_key_and_cert_chain_pem
        own.write_to_path(certificate := folder / "broker.pem")
        self._broker_port = start_broker(certificate)
        self._listening = socket.create_server((_HOST, 0))
        self._listening.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self.settings = MqttSettings(_HOST, self._listening.getsockname()[1], ca_file=ca_file)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while True:
            with (
                self._listening.accept()[0] as sensor,
                socket.create_connection((_HOST, self._broker_port)) as broker,
            ):
                for side in (sensor, broker):
                    side.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
                    side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while self._pass_one(sensor, broker):
                    pass

    def _pass_one(self, sensor: socket.socket, broker: socket.socket) -> bool:
        source = select.select([sensor, broker], [], [])[0][0]
        target, sign = (broker, 1) if source is sensor else (sensor, -1)
        try:
            data, notes, *_ = source.recvmsg(65_536, socket.CMSG_SPACE(_TIMESPEC.size))
            for *_, stamp in notes:
                seconds, nanoseconds = _TIMESPEC.unpack(stamp)
                self.packets.append(Packet(seconds + nanoseconds / 1e9, sign * len(data)))
            target.sendall(data)
        except ConnectionError:
            return False
        return bool(data)
