"""The errors that reach users as one plain message."""


class InputError(ValueError):
    """Bad usage, settings or input. The message names the cause and, where it can, the fix."""


class OperationError(RuntimeError):
    """The surroundings failed us: a full disk, a damaged store, a daemon that does not answer."""


class UnknownError(InputError):
    """No channel, event or action goes by that name."""


class NeedsConfirmingError(InputError):
    """The request looks like a slip. With `confirm`, it goes ahead."""
