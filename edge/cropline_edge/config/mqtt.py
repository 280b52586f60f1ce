"""The config's [mqtt] table."""

from typing import Annotated

from pydantic import AfterValidator

from cropline_cloud_sync.protocol import parse_broker
from cropline_edge.config.fields import Section


def _checked_broker(url: str) -> str:
    parse_broker(url)
    return url


class MqttSection(Section):
    broker: Annotated[str, AfterValidator(_checked_broker)]


def for_simulation(real: MqttSection | None, broker: str | None) -> MqttSection | None:
    """A simulation publishes only to a broker named for it, never to the real station's."""
    return MqttSection(broker=_checked_broker(broker)) if broker else None
