"""The error that users see as one message, with no traceback."""


class UserError(ValueError):
    """A mistake in the user's input. The text names the cause and the cure."""
