"""What the benchmarks run in: a workspace with one site, a model, a Redis and other tools."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.timing import Command
from cli_chat import Chatbot
from cli_chat.chat.service import Service
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace
from cli_chat.site.catalog import PACKAGED_SITES
from tests.support.commands import BIN, OUR_VARIABLES
from tests.support.fixtures_redis import RedisServer

SITE = "bench"
MESSAGE = "How do I create a backup of my database?"


@dataclass(frozen=True)
class Stage:
    folder: Path
    variables: dict[str, str]
    redis_url: str
    rounds: int

    def command(self, name: str, *arguments: object, **variables: str) -> Command:
        return Command([BIN / name, *arguments], self.folder, self.variables | variables)

    def turn(self, site: str = SITE, **variables: str) -> Command:
        return self.command("cli-chat", MESSAGE, "--site", site, **variables)

    def chatbot(self, folder: Path | None = None, **variables: str) -> Chatbot:
        settings = Settings(Workspace(folder or self.folder), variables=self.variables | variables)
        return Chatbot("demo" if folder else SITE, service=Service(settings))

    def add_site(self, name: str) -> Path:
        """Gives the folder for its pages."""
        pages = self.folder / "sites" / name / "pages"
        pages.mkdir(parents=True)
        (pages.parent / "site.toml").touch()
        return pages

    def others(self, *names: str) -> dict[str, Command]:
        """Those that are installed, each relaying the message to the same model."""
        found = {name: shutil.which(name) for name in names}
        return {
            name: Command([path, *_OPTIONS.get(name, []), MESSAGE], self.folder, self.variables)
            for name, path in found.items()
            if path
        }


_OPTIONS = {"llm": ["--model", "echo"]}


@contextmanager
def set_stage(folder: Path, pages: Path | None, rounds: int) -> Iterator[Stage]:
    with ExitStack() as stack:
        command = [sys.executable, "-m", "benchmarks.speed.echo"]
        model = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(model.kill)
        url = model.stdout.readline().strip()
        redis = RedisServer(folder)
        redis.start()
        stack.callback(redis.kill)

        variables = {k: v for k, v in os.environ.items() if not k.startswith(OUR_VARIABLES)}
        variables |= {"OPENAI_BASE_URL": url, "CLI_CHAT_MODEL": "openai:echo"}
        stage = Stage(folder, variables | _configure_others(folder, url), redis.url, rounds)
        shutil.copytree(
            pages or PACKAGED_SITES / "demo/pages", stage.add_site(SITE), dirs_exist_ok=True
        )
        stage.turn().output()
        yield stage


def _configure_others(folder: Path, url: str) -> dict[str, str]:
    """JSON is YAML too."""
    mods_api = {"base-url": url, "api-key": "none", "models": {"echo": {"max-input-chars": 9999}}}
    aichat_client = {"type": "openai-compatible", "name": "local", "api_base": url}
    files = {
        "llm/extra-openai-models.yaml": [
            {"model_id": "echo", "model_name": "echo", "api_base": url}
        ],
        "mods/mods.yml": {
            "default-api": "openai",
            "default-model": "echo",
            "cache-path": str(folder / "config/mods"),
            "apis": {"openai": mods_api},
        },
        "aichat/config.yaml": {"model": "local:echo", "clients": [aichat_client]},
    }
    for name, content in files.items():
        path = folder / "config" / name
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(content))
    return {
        "XDG_CONFIG_HOME": str(folder / "config"),
        "XDG_STATE_HOME": str(folder / "state"),
        "LLM_USER_PATH": str(folder / "config/llm"),
    }
