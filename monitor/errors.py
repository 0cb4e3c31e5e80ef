"""The one error that users are meant to see."""


class InputError(Exception):
    """A wrong call, config or input. The message names the cause, and never quotes a document."""
