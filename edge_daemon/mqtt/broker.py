"""How to reach the broker, and what each failure means."""

import hashlib
import os
import socket
import ssl
from contextlib import suppress
from enum import StrEnum, auto

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.mqtt.bounded import BoundedClient
from edge_daemon.mqtt.credentials import credential, read_password, tls_context


class BrokerState(StrEnum):
    CONNECTING = auto()
    CONNECTED = auto()
    UNREACHABLE = auto()
    UNTRUSTED = auto()  # TLS failed
    LOGIN_REFUSED = auto()
    DENIED = auto()  # by the ACL
    UNSUPPORTED = auto()  # no retained messages, no QoS 1, or one connection for each login
    EVICTED = auto()


class BrokerFailure(HushcountError):
    """The message names the cause and the fix."""

    def __init__(self, state: BrokerState, message: str) -> None:
        super().__init__(message)
        self.state = state


class Unanswered(BrokerFailure):
    """The broker did not answer a login, or not in that version of MQTT."""


class ConnectionLost(BrokerFailure):
    """The connection ended after the login."""


class Broker:
    def __init__(self, settings: MqttSettings) -> None:
        """Reads the password and certificates, or raises UsageError. Touches no network."""
        self.settings = settings
        self.host, self.port = settings.address
        self.only_mqtt311 = False
        self._password = self._read_password()
        self._tls = None
        if settings.uses_tls:
            self._tls = tls_context(settings.ca_file, settings.cert_file, settings.key_file)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def login(self) -> str:
        return f"{self.settings.username or self.settings.cert_file or ''}@{self}"

    def spare_client_id(self, name: str | None = None) -> str:
        """A client id that evicts no sensor. It is the same for the same `name`, or else random."""
        unique = hashlib.sha256(os.fsencode(name)).digest() if name else os.urandom(7)
        return f"{self.settings.client_id or 'hushcount'}{unique[:7].hex()}"

    def client(self, client_id: str, mqtt5: bool, lasting: bool = False) -> Client:
        """A paho client with the login and TLS set, which is not yet connected."""
        # The password may have been mended. While its file can't be read, the last one stays.
        with suppress(UsageError):
            self._password = self._read_password()
        client = BoundedClient(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if mqtt5 else not lasting,
            protocol=MQTTProtocolVersion.MQTTv5 if mqtt5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,
        )
        if self.settings.username:
            client.username_pw_set(self.settings.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def unreachable(self, error: Exception) -> BrokerFailure:
        if isinstance(error, ssl.SSLCertVerificationError):
            return BrokerFailure(
                BrokerState.UNTRUSTED,
                f"The certificate of the broker {self} is not trusted: {error.verify_message}. "
                "Set mqtt.ca_file to your CA, and check mqtt.host and this machine's clock.",
            )
        if isinstance(error, ssl.SSLError):
            return BrokerFailure(
                BrokerState.UNTRUSTED,
                f"TLS with the broker {self} failed ({error.reason}). "
                "Check mqtt.port, mqtt.tls and the client certificate.",
            )
        if isinstance(error, socket.gaierror):
            problem = f"The broker's name {self.host} does not resolve. Check mqtt.host and DNS."
        else:
            cause = getattr(error, "strerror", None) or error
            problem = f"Can't reach the broker {self}: {cause}. Check mqtt.host and mqtt.port."
        return BrokerFailure(BrokerState.UNREACHABLE, problem)

    def refusal(self, reason: str) -> BrokerFailure:
        """`reason` is the name of the MQTT reason code with which the broker refused."""
        match reason:
            case "Unsupported protocol version":
                return self.hang_up()
            case "Retain not supported":
                return self.lacks("no retained messages", "Set mqtt.retain: false")
            case "QoS not supported":
                return self.lacks("no QoS 1", "Set mqtt.qos: 0")
            case "Not authorized" | "Bad user name or password":
                problem = (
                    "the login: wrong username or password. Check mqtt.username and "
                    "mqtt.password_file, and mqtt.client_id if the broker restricts client ids."
                )
            case "Client identifier not valid":
                problem = "the client id. Set mqtt.client_id to one that it allows."
            case _:
                problem = f"the connection: {reason}. Check its log."
        return BrokerFailure(BrokerState.LOGIN_REFUSED, f"The broker {self} refused {problem}")

    def hang_up(self) -> Unanswered:
        return Unanswered(
            BrokerState.UNREACHABLE,
            f"The broker {self} did not answer the login. Check mqtt.port and mqtt.tls, and "
            "whether it wants a client certificate, mqtt.retain: false or mqtt.qos: 0.",
        )

    def loss(self) -> ConnectionLost:
        return ConnectionLost(
            BrokerState.UNREACHABLE, f"The broker {self} closed the connection. Check its log."
        )

    def stall(self) -> BrokerFailure:
        return BrokerFailure(
            BrokerState.UNREACHABLE, f"The broker {self} stopped answering. Check the network."
        )

    def lacks(self, what: str, fix: str) -> BrokerFailure:
        return BrokerFailure(BrokerState.UNSUPPORTED, f"The broker {self} allows {what}. {fix}.")

    def one_connection(self) -> BrokerFailure:
        return self.lacks(
            "one connection for each login",
            "Give each room its own login, and turn off outputs.plain and outputs.sparkplug, "
            "which open more",
        )

    def denial(self, access: str, topic: str) -> BrokerFailure:
        return BrokerFailure(
            BrokerState.DENIED,
            f"The ACL of the broker {self} does not let this login {access} {topic}. "
            "Add this login's lines from docs/broker.md to it.",
        )

    def _read_password(self) -> str | None:
        path = self.settings.password_file
        return read_password(credential(path)) if path else self.settings.password
