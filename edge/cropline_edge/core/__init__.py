"""The pure core: events in, commands out. It has no clock, thread or I/O.

Two kinds of distance occur. A *position* is a place on the machine, as in the config. A point on
the belt is named by the odometer reading at which it passes position 0, so it never changes, and
its position is the current reading (`belt_mm`) less that name.
"""
