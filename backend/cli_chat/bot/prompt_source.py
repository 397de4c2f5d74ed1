"""Where the built-in bot's prompts come from."""

from collections.abc import Generator

from cli_chat.core.events import Event, FilesRead
from cli_chat.core.prompts import Prompt
from cli_chat.core.settings import Settings
from cli_chat.site.site import Site


class PromptSource:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def get(self, site: Site, name: str) -> Generator[Event, None, Prompt]:
        prompt = site.prompt(name)
        yield FilesRead({prompt.origin: prompt.version})
        return prompt
