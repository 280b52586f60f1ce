"""A simulated plant to run a station against.

The plant has geometry of its own and uses none of the core's, so a mistake there shows up as fruit
in the wrong place.
"""
