"""Modbus TCP for a PLC. A process of its own serves it, so that no client can delay sorting."""
