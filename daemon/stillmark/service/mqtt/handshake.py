"""The ways to ask a broker for a connection, and what to tell the user when none works."""

import ssl
from typing import Any, NamedTuple

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from msgspec import json
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from stillmark.config.connections import MqttSettings
from stillmark.errors import InputError
from stillmark.service.mqtt.inbox import WINDOW
from stillmark.service.mqtt.transport import HUNG_UP, NEVER_EXPIRES

OFFLINE = json.encode({"state": "offline"})
_VERSIONS = {"5": aiomqtt.ProtocolVersion.V5, "3.1.1": aiomqtt.ProtocolVersion.V311}


class ConnectOptions(NamedTuple):
    """A broker that lacks QoS 1 or retained messages turns away a client whose last will needs them."""

    protocol: str
    qos: int
    retain: bool

    @property
    def is_reduced(self) -> bool:
        return not (self.qos and self.retain)


def candidates(settings: MqttSettings) -> list[ConnectOptions]:
    """The best first."""
    protocols = _VERSIONS if settings.protocol == "auto" else [settings.protocol]
    return [
        ConnectOptions(protocol, qos, retain)
        for qos in (1, 0)
        for retain in (True, False)
        for protocol in protocols
    ]


def still_worth_trying(
    rest: list[ConnectOptions], failed: ConnectOptions, error: Exception, *, knows_mqtt5: bool
) -> list[ConnectOptions]:
    """A broker that was merely out of reach must not be met with 3.1.1, which hides refusals."""
    text = str(error)
    if isinstance(error, MqttConnectError) and ("Retain" in text or "QoS" in text):
        return [options for options in rest if options.protocol == failed.protocol]
    if text == HUNG_UP:
        return rest
    if not isinstance(error, MqttConnectError) and ("refused" in text or knows_mqtt5):
        return []
    if failed.protocol == "5":
        return [options for options in rest if options.protocol != "5"]
    return []


def make_client(settings: MqttSettings, options: ConnectOptions, identifier: str) -> aiomqtt.Client:
    session: dict[str, Any] = {"clean_session": False}
    if options.protocol == "5":
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval, properties.ReceiveMaximum = NEVER_EXPIRES, WINDOW
        session = {"clean_start": False, "properties": properties}
    username, password = settings.credentials()
    return aiomqtt.Client(
        settings.host,
        settings.port,
        username=username,
        password=password,
        identifier=identifier,
        protocol=_VERSIONS[options.protocol],
        will=aiomqtt.Will(f"{settings.prefix}/status", OFFLINE, options.qos, options.retain),
        keepalive=int(settings.keepalive.total_seconds()),
        tls_context=tls_context(settings),
        transport="websockets" if settings.websocket_path else "tcp",
        websocket_path=settings.websocket_path,
        **session,
    )


def tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    """The broker's certificate and name are always verified."""
    if not settings.uses_tls:
        return None
    file = settings.ca_file
    try:
        context = ssl.create_default_context(cafile=file)
        if file := settings.certificate_file:
            context.load_cert_chain(file, settings.key_file, password="")
    except OSError as error:
        key = f", with its key unencrypted in {settings.key_file or 'the same file or in mqtt.key_file'}"
        raise InputError(
            f"cannot load the certificate {file}: {error.strerror}."
            f" It must be PEM{key * (file == settings.certificate_file)}"
        ) from None
    return context


def advice(error: Exception, settings: MqttSettings) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, MqttConnectError) and ("authorized" in text or "password" in text):
        return f"the broker turned us away ({text}): check mqtt.username and the password"
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return f"{text}: set mqtt.ca_file to its authority, and use the host name that its certificate holds"
    if "WebSocket" in text:
        return f"{text}: check the path in the URL, or does this port want mqtt:// or mqtts://?"
    if "SSL" in text or "closed the connection" in text or "reset" in text:
        other = "mqtt:// (no TLS), or a client certificate" if settings.uses_tls else "mqtts:// (TLS)"
        return f"{text}: does this port want {other}?"
    if "refused" in text or "Name or service" in text or "name resolution" in text:
        return f"{text}: start the broker, or name another with --broker"
    return text
