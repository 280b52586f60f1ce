"""A simulated belt, with its sensors, cameras and jets."""
