"""The MQTT protocol, the station's uplink and the embedded broker."""
