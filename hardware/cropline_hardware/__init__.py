"""Cameras, GPIO, the motion process, and their fakes."""
