"""The one error that users are meant to see."""


class UsageError(ValueError):
    """Bad input or usage. The message names the cause."""
