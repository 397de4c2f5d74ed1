"""Put a visitor's question to the bot again: as it is, or as it would be with a new answer."""

import shutil
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cli_chat.bot.base import ToolOptions
from cli_chat.chat.chat import Chatbot
from cli_chat.chat.service import Service
from cli_chat.core.events import Event, Progress
from cli_chat.core.files import write_atomically
from cli_chat.core.names import new_session_id
from cli_chat.core.turn import Turn
from cli_chat.core.workspace import Workspace
from cli_chat.site.answers import FOLDER, ApprovedAnswer, answer_files

_AT_ONCE = 4


def ask(chatbot: Chatbot, question: str, model: str | None = None) -> Turn:
    """Ask one question. Nothing is stored, no lead is kept, and only read-only tools may run."""
    site, service = chatbot.site, chatbot.service
    request = service.request(
        site,
        question,
        session_id=new_session_id(site.name),
        model=model or chatbot.model,
        features=chatbot.features,
        bot=chatbot.bot,
        context=chatbot.context,
        tools=ToolOptions(permissions="deny"),
    )
    turn = service.begin(request).finish()
    list(service.bot_for(request).leave(request.session_id))
    return turn


def ask_each(chatbot: Chatbot, questions: Sequence[str]) -> Generator[Event, None, list[Turn]]:
    """Ask several questions, a few at a time."""
    turns: list[Turn] = []
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for turn in pool.map(partial(ask, chatbot), questions):
            turns.append(turn)
            yield Progress("Asking the bot", len(turns), len(questions))
    finally:
        pool.shutdown(cancel_futures=True)
    return turns


def cited_pages(turn: Turn) -> list[str]:
    return [source.page for source in turn.sources if source.cited]


@dataclass(frozen=True, slots=True)
class _ScratchWorkspace(Workspace):
    """A workspace whose indexes and caches are in another folder."""

    scratch: Path

    @property
    def data(self) -> Path:
        return self.scratch


@contextmanager
def with_answer(chatbot: Chatbot, answer: ApprovedAnswer) -> Iterator[Chatbot]:
    """Yield the bot as it would be with this answer. The site and its index stay as they are."""
    site, settings = chatbot.site, chatbot.service.settings
    with TemporaryDirectory(prefix="cli-chat-") as temporary:
        folder, data = Path(temporary, "sites", site.name), Path(temporary, "data")
        _link(site.folder, folder, but=FOLDER)
        for name, path in answer_files(site.folder).items():
            if name != answer.name:
                (link := folder / FOLDER / f"{name}.md").parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)
        write_atomically(folder / FOLDER / f"{answer.name}.md", answer.to_markdown().encode())
        _link(settings.workspace.folder(), data, but="index")
        with suppress(OSError):  # what is missing is indexed again
            index = Path("index", site.name)
            shutil.copytree(settings.workspace.data / index, data / index)
        workspace = _ScratchWorkspace(settings.workspace.root, data)
        with Service(replace(settings.parent or settings, workspace=workspace)) as service:
            trial = chatbot.fixed_to(replace(site, folder=folder))
            trial.service = service.for_site(site.name)
            yield trial


def _link(original: Path, copy: Path, *, but: str) -> None:
    copy.mkdir(parents=True)
    for path in original.iterdir():
        if path.name != but:
            (copy / path.name).symlink_to(path)
