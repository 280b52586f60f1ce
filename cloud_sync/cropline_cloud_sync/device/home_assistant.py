"""Home Assistant's MQTT discovery: sensors that read the station's health. None controls it."""

import json

from cropline_cloud_sync.protocol import discovery_node, topic

_MEASURED = {"state_class": "measurement"}
_COUNTED = {"state_class": "total_increasing"}
_CELSIUS = _MEASURED | {"device_class": "temperature", "unit_of_measurement": "°C"}
_ENTITIES = (
    ("sensor", "Throughput", "value_json.items_per_s", _MEASURED | {"unit_of_measurement": "/s"}),
    (
        "sensor",
        "Rejected",
        "(100 * value_json.reject_rate) | round(1)",
        _MEASURED | {"unit_of_measurement": "%"},
    ),
    ("sensor", "Late", "value_json.counts.late", _COUNTED),
    ("sensor", "Uninspected", "value_json.counts.uninspected", _COUNTED),
    ("sensor", "Temperature", "value_json.temperature_c", _CELSIUS),
    ("binary_sensor", "Line", "'ON' if value_json.line_ok else 'OFF'", {"device_class": "running"}),
    ("binary_sensor", "Alarm", "'ON' if value_json.alarms else 'OFF'", {"device_class": "problem"}),
)
EXPIRE_AFTER_S = 30


def discovery_messages(station: str) -> list[tuple[str, bytes]]:
    node, messages = discovery_node(station), []
    for component, name, expression, extra in _ENTITIES:
        config = {
            "name": name,
            "unique_id": f"{node}_{name.lower()}",
            "state_topic": topic(station, "health"),
            "value_template": "{{ " + expression + " }}",
            "expire_after": EXPIRE_AFTER_S,
            "availability_topic": topic(station, "status"),
            "availability_template": "{{ 'online' if value_json.online else 'offline' }}",
            "device": {"identifiers": [node], "name": station, "manufacturer": "cropline"},
            **extra,
        }
        where = f"homeassistant/{component}/{node}/{name.lower()}/config"
        messages.append((where, json.dumps(config).encode()))
    return messages
