"""The one kind of error that users are meant to read."""


class InputError(ValueError):
    """An input or setting was refused. The message says what was found, what was needed and what to do."""
