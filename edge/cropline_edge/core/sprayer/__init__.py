"""The sprayer's core. Places are complex numbers, x + iy, with x forwards and y to the left.

A *local* place is on the machine. A *world* place is on the ground, reckoned from the start.
"""
