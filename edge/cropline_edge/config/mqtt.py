"""The config's [mqtt] table."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from cropline_cloud_sync.protocol import Broker, MqttVersion, parse_broker
from cropline_cloud_sync.protocol.access import BrokerUrl, broker_at
from cropline_cloud_sync.protocol.signing import parse_public_key
from cropline_edge.config.fields import Megabytes, Name
from cropline_models.toml_file import File, Section


def _checked_key(text: str) -> str:
    parse_public_key(text)
    return text


class MqttSection(Section):
    broker: BrokerUrl = Field(repr=False)
    version: MqttVersion = "3.1.1"
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None
    server_key: Annotated[str, AfterValidator(_checked_key)] | None = None
    crop: Name | None = None
    samples_mb_per_hour: Megabytes = 20
    random_share: float = Field(0.02, ge=0, le=1)
    home_assistant: bool = True

    def address(self) -> Broker:
        return broker_at(self.broker, self)

    @model_validator(mode="after")
    def _certificates_fit(self) -> Self:
        self.address()
        return self


def for_simulation(real: MqttSection | None, broker: str | None) -> MqttSection | None:
    """A simulation publishes only to a broker named for it.

    The station's enrolment goes with it only to the station's own broker.
    """
    if not broker:
        return None
    named = parse_broker(broker)
    if real and (own := real.address()).tls == named.tls and str(own) == str(named):
        url = broker if named.username else real.broker
        return real.model_copy(update={"broker": url, "home_assistant": False})
    kept = real.model_dump(include={"crop", "samples_mb_per_hour", "random_share"}) if real else {}
    return MqttSection(broker=broker, home_assistant=False, **kept)
