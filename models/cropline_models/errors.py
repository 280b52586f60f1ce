"""The error for input that the user can correct."""


class InputError(ValueError):
    """A file, folder or setting can't be used. The message names it and the remedy."""
