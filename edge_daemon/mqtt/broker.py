"""How to reach the broker, and what each failure means."""

import os
import socket
import ssl
from enum import StrEnum, auto

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.errors import HushcountError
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


class LinkFailed(HushcountError):
    """The message names the cause and the fix."""

    def __init__(self, state: BrokerState, message: str) -> None:
        super().__init__(message)
        self.state = state


class Unanswered(LinkFailed):
    """The broker gave no reason, and might in the other version of MQTT."""


class Broker:
    def __init__(self, settings: MqttSettings) -> None:
        """Reads the password and certificates, or raises UsageError. Touches no network."""
        self.settings = settings
        self.host, self.port = settings.address
        self._password = settings.password
        if settings.password_file:
            self._password = read_password(credential(settings.password_file))
        self._tls = None
        if settings.uses_tls:
            self._tls = tls_context(settings.ca_file, settings.cert_file, settings.key_file)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def login(self) -> str:
        return f"{self.settings.username or self.settings.cert_file or ''}@{self}"

    def client(self, client_id: str | None = None, mqtt5: bool = False) -> Client:
        """Not yet connected. Without an id, it gets one that can't evict any sensor."""
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id or f"{self.settings.client_id or 'hushcount'}{os.urandom(7).hex()}",
            protocol=MQTTProtocolVersion.MQTTv5 if mqtt5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,
        )
        if self.settings.username:
            client.username_pw_set(self.settings.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def unreachable(self, error: Exception) -> LinkFailed:
        if isinstance(error, ssl.SSLCertVerificationError):
            return LinkFailed(
                BrokerState.UNTRUSTED,
                f"The certificate of the broker {self} is not trusted: {error.verify_message}. "
                "Set mqtt.ca_file to your CA, and check mqtt.host and this machine's clock.",
            )
        if isinstance(error, ssl.SSLError):
            return LinkFailed(
                BrokerState.UNTRUSTED,
                f"TLS with the broker {self} failed ({error.reason}). "
                "Check mqtt.port, mqtt.tls and the client certificate.",
            )
        if isinstance(error, socket.gaierror):
            problem = f"The broker's name {self.host} does not resolve. Check mqtt.host and DNS."
        else:
            cause = getattr(error, "strerror", None) or error
            problem = f"Can't reach the broker {self}: {cause}. Check mqtt.host and mqtt.port."
        return LinkFailed(BrokerState.UNREACHABLE, problem)

    def refusal(self, reason: str) -> LinkFailed:
        """By the name of MQTT's reason code."""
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
        return LinkFailed(BrokerState.LOGIN_REFUSED, f"The broker {self} refused {problem}")

    def hang_up(self) -> Unanswered:
        return Unanswered(
            BrokerState.UNREACHABLE,
            f"The broker {self} did not answer the login. Check mqtt.port and mqtt.tls, and "
            "whether it wants a client certificate, mqtt.retain: false or mqtt.qos: 0.",
        )

    def stall(self) -> LinkFailed:
        return LinkFailed(
            BrokerState.UNREACHABLE, f"The broker {self} stopped answering. Check the network."
        )

    def lacks(self, what: str, fix: str) -> LinkFailed:
        return LinkFailed(BrokerState.UNSUPPORTED, f"The broker {self} allows {what}. {fix}.")

    def one_connection(self) -> LinkFailed:
        return self.lacks(
            "one connection for each login",
            "Give each room its own login, and turn off outputs.plain and outputs.sparkplug, "
            "which open more",
        )

    def denial(self, access: str, topic: str) -> LinkFailed:
        return LinkFailed(
            BrokerState.DENIED,
            f"The ACL of the broker {self} does not let this login {access} {topic}. "
            "Add the room's lines from docs/mqtt.md to it.",
        )
