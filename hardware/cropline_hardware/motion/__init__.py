"""The motion process: sole owner of the GPIO lines. It uses no numpy, disk or network."""
