"""The errors that we raise on purpose. Each message is one line: the cause, then the remedy."""

from collections.abc import Iterable


class CliChatError(Exception):
    """The root of our errors. Adapters translate their library's errors into one of these."""


class UsageError(CliChatError):
    """An argument, option or setting cannot be used as given."""


class FileError(CliChatError):
    """A file cannot be read as what it should be."""


class NewerFormatError(FileError):
    """Something was stored by a later release."""

    def __init__(self, what: object, version: object) -> None:
        super().__init__(
            f"{what} has format version {version}, which this release cannot read. "
            "Upgrade cli-chat."
        )


class SiteError(CliChatError):
    """A site cannot be found, fetched or used."""


class UnknownSiteError(SiteError):
    """No site has that name."""


class ModelError(CliChatError):
    """A model could not be reached, or its reply is unusable."""


class ModelAccessError(ModelError):
    """The key is refused or the quota is spent, so further calls would fail too."""


class HistoryError(CliChatError):
    """A conversation cannot be read or stored."""


class BotError(CliChatError):
    """A bot or one of its tools cannot be loaded, or broke down."""


class LangfuseError(CliChatError):
    """Langfuse could not be reached, or refused a request."""


class DatasetError(CliChatError):
    """A dataset or an evaluation run cannot be read or written."""


def missing_extra(extra: str) -> str:
    """Return the error that says how to install an extra.

    It names no package, since on PyPI our name is a stranger's.
    """
    install = f"pip install '.[{extra}]'"
    return f"The {extra.upper()} SDK is missing. In your clone of cli-chat, run {install}."


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the remedy for a misspelt word: the nearest choice, or else all of them."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return f"Choose from: {', '.join(by_lower_case.values()) or '(none)'}."


def describe(error: BaseException) -> str:
    """Return any error as one line."""
    if isinstance(error, CliChatError):
        text = str(error)
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return " ".join(text.split())
