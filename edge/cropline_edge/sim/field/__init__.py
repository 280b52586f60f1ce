"""A simulated field, with a machine that drives over it."""
