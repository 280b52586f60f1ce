"""The station's half of the link."""
