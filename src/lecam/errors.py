"""Errors that a user can fix."""


class InputError(ValueError):
    """Bad input. The message names the cause; the command prints it and exits with status 2."""
