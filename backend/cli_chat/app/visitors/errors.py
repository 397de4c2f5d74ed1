"""The reasons for which a visitor's request is refused."""

from cli_chat.core.errors import CliChatError


class VisitorError(CliChatError):
    """A request is refused. Unlike any other error's, this message may be shown to a visitor."""


class NotFoundError(VisitorError):
    """The conversation, turn or model does not exist."""


class TooLargeError(VisitorError):
    """A message, a request or a conversation is past its limit."""


class TooFastError(VisitorError):
    """An address has sent too many requests this minute."""

    def __init__(self, seconds: float) -> None:
        self.retry_after = int(seconds) + 1
        super().__init__(f"Too many requests. Try again in {self.retry_after} s.")
