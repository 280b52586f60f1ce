"""The MQTT protocol, its station half (`device`) and its server half (`server`)."""
