"""The error that users see."""


class AssaydError(ValueError):
    """A fault in a user's input, with a message that names the place, the cause and the remedy.

    `code` is the stable word that a result's reason carries when the fault makes a spectrum bad.
    """

    def __init__(self, message: str, code: str = "invalid") -> None:
        super().__init__(message)
        self.code = code
