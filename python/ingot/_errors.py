class Error(RuntimeError):
    """Something that the user can mend. The message names the cause and the remedy."""


class UsageError(Error):
    """An unknown keyword, or a value of the wrong form."""


class InternalError(RuntimeError):
    """A bug in ingot."""

    def __str__(self) -> str:
        return f"{super().__str__()}\nThis is a bug in ingot. Please report it, with the model."
