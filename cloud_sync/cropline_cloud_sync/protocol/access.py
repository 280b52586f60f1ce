"""The settings for reaching a broker, as the station's config and the server's both spell them."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Protocol

from pydantic import AfterValidator

from cropline_cloud_sync.protocol import Broker, MqttVersion, parse_broker
from cropline_models.errors import InputError


def _checked(url: str) -> str:
    parse_broker(url)
    return url


BrokerUrl = Annotated[str, AfterValidator(_checked)]


class Access(Protocol):
    @property
    def version(self) -> MqttVersion: ...
    @property
    def ca_file(self) -> Path | None: ...
    @property
    def cert_file(self) -> Path | None: ...
    @property
    def key_file(self) -> Path | None: ...


def broker_at(url: str, access: Access) -> Broker:
    broker = parse_broker(url)
    if not broker.tls and (access.ca_file or access.cert_file or access.key_file):
        raise InputError("certificates are given, but mqtt:// is not encrypted. Write mqtts://.")
    if access.key_file and not access.cert_file:
        raise InputError("key_file is given without its certificate. Add cert_file.")
    return replace(
        broker,
        version=access.version,
        ca_file=access.ca_file,
        cert_file=access.cert_file,
        key_file=access.key_file,
    )
