"""A simulated stand, with its motor, switches, cameras and operator."""
