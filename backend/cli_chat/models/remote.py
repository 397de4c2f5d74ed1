"""A model on a server, in whichever dialect."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from cli_chat.core.messages import Message, ToolSpec
from cli_chat.core.settings import Settings
from cli_chat.models.base import Delta
from cli_chat.models.budget import read_budget
from cli_chat.models.dialect import Dialect
from cli_chat.models.endpoints import Endpoint
from cli_chat.models.failures import RequestError
from cli_chat.models.reply import assemble
from cli_chat.models.server import Server

if TYPE_CHECKING:
    from cli_chat.models.transport import Transport


class RemoteModel:
    def __init__(self, name: str, dialect: Dialect, endpoint: Endpoint, settings: Settings) -> None:
        self._dialect = dialect
        self._server = Server(name, endpoint, settings)
        self._budget = read_budget(dialect.model, endpoint, settings)
        self.name = name
        self.context_window = self._budget.context_window
        self.reply_tokens = self._budget.reply_tokens

    def stream(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()
    ) -> Generator[Delta, None, None]:
        request = self._dialect.request(messages, tools, self._budget)
        return self._server.call(lambda transport: self._ask(transport, request))

    def close(self) -> None:
        self._server.close()

    def _ask(self, transport: "Transport", request: dict[str, Any]) -> Generator[Delta, None, None]:
        try:
            with closing(transport.events(request)) as events:
                yield from assemble(self._dialect.read(events))
        except RequestError as error:
            amended = error.status in (400, 422) and self._dialect.amend(request, error.detail)
            if not amended:
                raise
            yield from self._ask(transport, amended)
