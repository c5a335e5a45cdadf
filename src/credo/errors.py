"""What Credo raises."""


class InputError(ValueError):
    """The model, data, judgements or settings cannot be used. The message names the cause."""


class ConvergenceWarning(UserWarning):
    """A result is doubtful. The result carries the same message."""
