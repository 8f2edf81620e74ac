"""A client whose memory no message can fill."""

from paho.mqtt.client import Client

# An MQTT 5 broker sends us nothing larger. It is twice the largest payload that we read.
MAX_PACKET_BYTES = 128 * 1024


class BoundedClient(Client):
    """An MQTT 3.1.1 broker can't be told of a limit, and paho has none of its own.

    So the middle of a larger packet is thrown away as it arrives. What is left is still too
    long for any of our readers to accept.
    """

    def _sock_recv(self, bufsize: int) -> bytes:
        del self._in_packet["packet"][MAX_PACKET_BYTES:]
        return super()._sock_recv(min(bufsize, MAX_PACKET_BYTES))
